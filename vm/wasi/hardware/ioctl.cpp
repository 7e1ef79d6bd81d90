// The guest's ioctl: finds the code for the kind of file, and passes plain arguments.
#include "vm/wasi/hardware/ioctl.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "vm/wasi/binding.hpp"
#include "vm/wasi/net/socket.hpp"

namespace ferry::wasi {
namespace {

static_assert(TCGETS == 0x5401 && FIONREAD == 0x541b && _IOR(1, 2, uint32_t) == 0x80040102,
              "the guest has the requests' numbers of Linux on ARM and x86");

constexpr size_t max_plain_size = 640;

int control(const Ioctl& ioctl) {
  OpenFile& file = ioctl.file;
  if (ioctl.request == FIONBIO) {
    require(file.rights & rights::set_flags, not_capable);
    const bool nonblocking = ioctl.call.load<int32_t>(ioctl.argument) != 0;
    file.flags = (file.flags & ~fd_flags::nonblocking) | (nonblocking ? fd_flags::nonblocking : 0);
    return 0;
  }
  // A device can be driven through a descriptor that is open only for reading.
  const bool only_asks =
      ioctl.request == TCGETS || ioctl.request == TIOCGWINSZ || ioctl.request == FIONREAD;
  if (file.type == FileType::character_device && file.is_in_read_only_folder && !only_asks) {
    ioctl.call.state().hints.give(
        "ioctl", "The program may not control a device in a read-only folder: --device allows it.");
    throw Failure{EACCES};
  }
  switch (file.device) {
    case DeviceKind::terminal:
      return control_terminal(ioctl);
    case DeviceKind::i2c:
      return control_i2c(ioctl);
    case DeviceKind::spi:
      return control_spi(ioctl);
    case DeviceKind::gpio:
      return control_gpio(ioctl);
    case DeviceKind::other:
      break;
  }
  if (file.type == FileType::character_device) return control_gpio(ioctl);
  const bool asks_socket =
      file.is_socket() && (ioctl.request == SIOCOUTQ || ioctl.request == SIOCATMARK);
  require(asks_socket || (ioctl.request == FIONREAD && file.type != FileType::block_device),
          ENOTTY);
  if (ioctl.request == FIONREAD && !drop_refused_datagrams(ioctl.call, file)) {
    ioctl.call.store<int32_t>(ioctl.argument, 0);
    return 0;
  }
  return ioctl.pass_data(_IOC_READ, sizeof(int));
}

void file_control(Call& call, uint32_t fd, uint32_t request, uint32_t argument, Address result) {
  const auto file = call.file(fd);
  call.store<int32_t>(result, control({call, *file, request, argument}));
}

}  // namespace

int Ioctl::send(const void* host_argument) const {
  return checked(
      call.unlocked([&] { return ::ioctl(file.descriptor.get(), request, host_argument); }));
}

int Ioctl::pass_number() const { return send(std::bit_cast<const void*>(uintptr_t{argument})); }

int Ioctl::pass_data(unsigned direction, size_t size) const {
  alignas(8) uint8_t copy[max_plain_size] = {};
  require(size <= sizeof copy, EINVAL);
  if (direction & _IOC_WRITE) std::memcpy(copy, call.input(argument, size).data(), size);
  if (direction & _IOC_READ) call.output(argument, size);
  const int result = send(copy);
  if (direction & _IOC_READ) call.store_bytes(argument, copy, size);
  return result;
}

std::span<const Binding> ioctl_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(file_control)};
  return calls;
}

}  // namespace ferry::wasi
