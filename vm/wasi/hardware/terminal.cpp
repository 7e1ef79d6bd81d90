// Serial ports and terminals: their requests, and reads that keep to VMIN and VTIME.
#include <asm/termbits.h>
#include <linux/serial.h>
#include <sys/ioctl.h>

#include <cstddef>

#include "vm/wasi/clock.hpp"
#include "vm/wasi/hardware/ioctl.hpp"

namespace ferry::wasi {
namespace {

// compiler/guest/hardware/layouts.c has the same sizes.
static_assert(sizeof(termios) == 36 && sizeof(termios2) == 44 && sizeof(winsize) == 8);
static_assert(sizeof(serial_rs485) == 32 && sizeof(serial_icounter_struct) == 80);

/// A serial_struct is alike for the guest up to its pointer, which is of no use there.
constexpr size_t shared_serial_size = offsetof(serial_struct, closing_wait2) + sizeof(short);
constexpr size_t guest_serial_size = 60;
static_assert(shared_serial_size == 44);

/// How often to look at what poll cannot wait for.
constexpr uint64_t terminal_tick = 2'000'000;
constexpr uint64_t decisecond = nanoseconds_per_second / 10;
/// The kernel sends a break where it cannot be stopped.
constexpr uint32_t max_break_deciseconds = 20;

void wait_a_tick(Call& call) {
  std::vector<pollfd> nothing;
  call.wait(nothing, terminal_tick);
}

/// Flow control can hold output back for ever, so the kernel is left to wait only for the UART.
void drain(const Ioctl& ioctl) {
  int queued = 0;
  while (::ioctl(ioctl.file.descriptor.get(), TIOCOUTQ, &queued) == 0 && queued > 0) {
    wait_a_tick(ioctl.call);
  }
}

int set_attributes(const Ioctl& ioctl, size_t size) {
  if (ioctl.request != TCSETS && ioctl.request != TCSETS2) drain(ioctl);
  ioctl.call.state().terminals.save(ioctl.file);
  return ioctl.pass_data(_IOC_WRITE, size);
}

/// TIOCMIWAIT, by the counts that the kernel would watch.
int await_modem_change(const Ioctl& ioctl) {
  const auto changes = [&] {
    serial_icounter_struct counts = {};
    checked(::ioctl(ioctl.file.descriptor.get(), TIOCGICOUNT, &counts));
    const auto of = [&](unsigned line, int count) {
      return ioctl.argument & line ? static_cast<unsigned>(count) : 0;
    };
    return of(TIOCM_CTS, counts.cts) + of(TIOCM_DSR, counts.dsr) + of(TIOCM_RNG, counts.rng) +
           of(TIOCM_CD, counts.dcd);
  };
  for (const unsigned first = changes(); changes() == first;) wait_a_tick(ioctl.call);
  return 0;
}

/// The guest may change only what Linux lets any user change, even if Ferry runs as root.
int control_port(const Ioctl& ioctl) {
  serial_struct port = {};
  checked(::ioctl(ioctl.file.descriptor.get(), TIOCGSERIAL, &port));
  if (ioctl.request == TIOCGSERIAL) {
    std::array<uint8_t, guest_serial_size> record = {};
    std::memcpy(record.data(), &port, shared_serial_size);
    ioctl.call.store(ioctl.argument, record);
    return 0;
  }
  serial_struct wanted = port;
  std::memcpy(&wanted, ioctl.call.input(ioctl.argument, guest_serial_size).data(),
              shared_serial_size);
  port.flags ^= (port.flags ^ wanted.flags) & static_cast<int>(ASYNC_USR_MASK);
  port.custom_divisor = wanted.custom_divisor;
  require(std::memcmp(&port, &wanted, shared_serial_size) == 0, EPERM);
  return ioctl.send(&port);
}

}  // namespace

int control_terminal(const Ioctl& ioctl) {
  switch (ioctl.request) {
    case TCGETS:
      return ioctl.pass_data(_IOC_READ, sizeof(termios));
    case TCGETS2:
      return ioctl.pass_data();
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
      return set_attributes(ioctl, sizeof(termios));
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
      return set_attributes(ioctl, sizeof(termios2));
    case TCSBRKP:
      require(ioctl.argument <= max_break_deciseconds, EINVAL);
      [[fallthrough]];
    case TCSBRK:
    case TIOCSBRK:
      drain(ioctl);
      [[fallthrough]];
    case TIOCCBRK:
    case TCXONC:
    case TCFLSH:
    case TIOCEXCL:
    case TIOCNXCL:
      return ioctl.pass_number();
    case FIONREAD:
    case TIOCOUTQ:
    case TIOCMGET:
    case TIOCGEXCL:
    case TIOCSERGETLSR:
      return ioctl.pass_data(_IOC_READ, sizeof(int));
    case TIOCMSET:
    case TIOCMBIS:
    case TIOCMBIC:
      return ioctl.pass_data(_IOC_WRITE, sizeof(int));
    case TIOCGWINSZ:
      return ioctl.pass_data(_IOC_READ, sizeof(winsize));
    case TIOCSWINSZ:
      return ioctl.pass_data(_IOC_WRITE, sizeof(winsize));
    case TIOCGICOUNT:
      return ioctl.pass_data(_IOC_READ, sizeof(serial_icounter_struct));
    case TIOCGRS485:
      return ioctl.pass_data(_IOC_READ, sizeof(serial_rs485));
    case TIOCSRS485:
      return ioctl.pass_data(_IOC_READ | _IOC_WRITE, sizeof(serial_rs485));
    case TIOCGSERIAL:
    case TIOCSSERIAL:
      return control_port(ioctl);
    case TIOCMIWAIT:
      return await_modem_change(ioctl);
    default:
      throw Failure{ENOTTY};
  }
}

// The kernel keeps to VMIN and VTIME only in a read that blocks. Its poll says "readable" at VMIN
// bytes if VTIME is zero, and otherwise at the first.
std::optional<uint32_t> read_terminal(Call& call, const OpenFile& terminal, Buffers& buffers) {
  const int fd = terminal.descriptor.get();
  termios settings = {};
  if (::ioctl(fd, TCGETS, &settings) != 0 || (settings.c_lflag & ICANON)) return std::nullopt;
  const size_t minimum = settings.c_cc[VMIN];
  const uint64_t pause = settings.c_cc[VTIME] * decisecond;
  if (minimum == 1 || buffers.done()) return std::nullopt;

  const bool may_wait = !(terminal.flags & fd_flags::nonblocking);
  const size_t wanted = buffers.remaining(std::max<size_t>(minimum, 1));
  // With a minimum, the timer starts at the first byte.
  uint64_t deadline = minimum == 0 ? now(CLOCK_MONOTONIC) + pause : UINT64_MAX;
  try {
    for (std::optional<uint64_t> delay = 0;;) {
      std::vector<pollfd> polled = {{fd, POLLIN, 0}};
      call.wait(polled, delay);
      int count = 0;
      ::ioctl(fd, FIONREAD, &count);
      const auto available = static_cast<size_t>(count);
      const bool hung_up = polled[0].revents & (POLLHUP | POLLERR);
      if (hung_up || available >= (pause == 0 && may_wait ? wanted : 1)) {
        // A standard stream may be in blocking mode, so ask for no more than is there.
        const std::vector<iovec> pieces = buffers.next(std::max<size_t>(available, 1));
        const ssize_t size = ::readv(fd, pieces.data(), count_of(pieces));
        require(size >= 0 || errno == EAGAIN || errno == EINTR, errno);
        if (size > 0) buffers.advance(static_cast<size_t>(size));
        if (size == 0 || buffers.transferred() >= wanted) break;
        if (size > 0 && pause != 0) deadline = now(CLOCK_MONOTONIC) + pause;
      }
      const uint64_t time = now(CLOCK_MONOTONIC);
      if (time >= deadline) break;
      require(may_wait, EAGAIN);
      delay = deadline == UINT64_MAX ? std::nullopt : std::optional(deadline - time);
      if (pause == 0 && wanted < minimum) delay = terminal_tick;
    }
  } catch (const Failure& failure) {
    buffers.fail_unless_begun(failure);
  }
  return buffers.transferred();
}

void SavedTerminals::save(const OpenFile& terminal) {
  static_assert(sizeof Saved::settings == sizeof(termios2));
  const int fd = terminal.descriptor.get();
  pid_t session = 0;
  if (!terminal.is_standard_stream && ::ioctl(fd, TIOCGSID, &session) != 0) return;
  Saved saved;
  ::ioctl(fd, TIOCGDEV, &saved.device);
  for (const Saved& earlier : saved_) {
    if (earlier.device == saved.device) return;
  }
  saved.terminal = Descriptor::copy_of(fd);
  if (::ioctl(fd, TCGETS2, saved.settings.data()) == 0) saved_.push_back(std::move(saved));
}

void SavedTerminals::restore() {
  for (const Saved& saved : saved_) ::ioctl(saved.terminal.get(), TCSETS2, saved.settings.data());
  saved_.clear();
}

}  // namespace ferry::wasi
