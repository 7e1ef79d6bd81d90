// WASI's calls that read, write and accept. None blocks in the kernel on another party: each waits
// through Call::wait, where the guest can be stopped.
#include <sys/socket.h>
#include <sys/uio.h>

#include <climits>

#include "vm/wasi/binding.hpp"

namespace ferry::wasi {
namespace {

enum class Direction : uint8_t { into_guest, out_of_guest };

/// The part of a guest's list of buffers that has yet to be transferred.
class Buffers {
 public:
  Buffers(Call& call, Address list, uint32_t count, Direction direction) {
    require(count <= IOV_MAX, EINVAL);
    for (const auto [address, size] : call.load_array<Buffer>(list, count)) {
      if (size == 0) continue;
      const uint8_t* bytes = direction == Direction::into_guest ? call.output(address, size).data()
                                                                : call.input(address, size).data();
      pieces_.push_back({const_cast<uint8_t*>(bytes), size});
    }
  }

  /// Buffers may overlap, so their sum need not fit the guest's count: a transfer ends before that.
  bool done() const { return pieces_.empty() || transferred_ >= INT32_MAX; }
  uint32_t transferred() const { return transferred_; }

  /// At most `limit` bytes from the front.
  std::vector<iovec> next(size_t limit = INT32_MAX) const {
    std::vector<iovec> front;
    for (auto piece = pieces_.begin(); piece != pieces_.end() && limit > 0; ++piece) {
      front.push_back({piece->iov_base, std::min(piece->iov_len, limit)});
      limit -= front.back().iov_len;
    }
    return front;
  }

  void advance(size_t size) {
    transferred_ += static_cast<uint32_t>(size);
    auto piece = pieces_.begin();
    for (; piece != pieces_.end() && size >= piece->iov_len; ++piece) size -= piece->iov_len;
    pieces_.erase(pieces_.begin(), piece);
    if (size == 0) return;
    pieces_[0] = {static_cast<uint8_t*>(pieces_[0].iov_base) + size, pieces_[0].iov_len - size};
  }

 private:
  std::vector<iovec> pieces_;
  uint32_t transferred_ = 0;
};

/// Tries `operation`, a system call, whenever the file is ready, until it has no need to wait.
template <typename Operation>
size_t when_ready(Call& call, const OpenFile& file, short event, Operation operation) {
  const bool may_wait = !(file.flags & fd_flags::nonblocking);
  for (;;) {
    std::vector<pollfd> polled = {{file.descriptor.get(), event, 0}};
    if (file.is_stream()) call.wait(polled, may_wait ? std::nullopt : std::optional<uint64_t>(0));
    if (!file.is_stream() || polled[0].revents != 0) {
      const ssize_t result = operation(file.descriptor.get());
      if (result >= 0) return static_cast<size_t>(result);
      require(file.is_stream() && (errno == EAGAIN || errno == EINTR), errno);
    }
    require(may_wait, EAGAIN);
  }
}

msghdr message_of(std::vector<iovec>& pieces) {
  msghdr message = {};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  return message;
}

int count_of(const std::vector<iovec>& pieces) { return static_cast<int>(pieces.size()); }

/// Writes what a stream has room for, which saves the poll. Kernels can do this only for some kinds
/// of stream. Any error is left for the ordinary write to meet again.
size_t write_at_once(OpenFile& file, const std::vector<iovec>& pieces) {
  if (!file.writes_at_once) return 0;
  const ssize_t written =
      ::pwritev2(file.descriptor.get(), pieces.data(), count_of(pieces), -1, RWF_NOWAIT);
  if (written < 0 && errno != EAGAIN) file.writes_at_once = false;
  return static_cast<size_t>(std::max<ssize_t>(written, 0));
}

/// Like a blocking write, sends everything, and reports an error only if nothing was sent.
uint32_t write_all(Call& call, OpenFile& file, Buffers buffers) {
  // A standard stream may be in blocking mode, and readiness promises room for only so much.
  const size_t limit = file.is_stream() && !file.is_socket() ? PIPE_BUF : INT32_MAX;
  try {
    while (!buffers.done()) {
      buffers.advance(write_at_once(file, buffers.next()));
      if (buffers.done()) break;
      std::vector<iovec> pieces = buffers.next(limit);
      const size_t written = when_ready(call, file, POLLOUT, [&](int fd) {
        const msghdr message = message_of(pieces);
        return file.is_socket() ? ::sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
                                : ::writev(fd, pieces.data(), count_of(pieces));
      });
      if (written == 0) break;
      buffers.advance(written);
    }
  } catch (const Failure& failure) {
    if (buffers.transferred() == 0 || failure.trap != Trap::none) throw;
  }
  return buffers.transferred();
}

void fd_write(Call& call, uint32_t fd, Address list, uint32_t count, Address result) {
  const auto file = call.file(fd, rights::write);
  call.store(result, write_all(call, *file, {call, list, count, Direction::out_of_guest}));
}

void fd_read(Call& call, uint32_t fd, Address list, uint32_t count, Address result) {
  require(call.file(fd)->type != FileType::directory, EISDIR);
  const auto file = call.file(fd, rights::read);
  const auto pieces = Buffers(call, list, count, Direction::into_guest).next();
  const auto read = [&](int from) { return ::readv(from, pieces.data(), count_of(pieces)); };
  const size_t size = pieces.empty() ? 0 : when_ready(call, *file, POLLIN, read);
  call.store(result, static_cast<uint32_t>(size));
}

void fd_pread(Call& call, uint32_t fd, Address list, uint32_t count, int64_t offset,
              Address result) {
  const int file = call.file(fd, rights::read | rights::seek)->descriptor.get();
  const auto pieces = Buffers(call, list, count, Direction::into_guest).next();
  const ssize_t size = checked(::preadv(file, pieces.data(), count_of(pieces), offset));
  call.store(result, static_cast<uint32_t>(size));
}

void fd_pwrite(Call& call, uint32_t fd, Address list, uint32_t count, int64_t offset,
               Address result) {
  const int file = call.file(fd, rights::write | rights::seek)->descriptor.get();
  const auto pieces = Buffers(call, list, count, Direction::out_of_guest).next();
  const ssize_t size = checked(::pwritev(file, pieces.data(), count_of(pieces), offset));
  call.store(result, static_cast<uint32_t>(size));
}

void sock_send(Call& call, uint32_t fd, Address list, uint32_t count, uint32_t flags,
               Address result) {
  call.socket(fd, rights::write);
  require(flags == 0, EINVAL);
  fd_write(call, fd, list, count, result);
}

void sock_recv(Call& call, uint32_t fd, Address list, uint32_t count, uint32_t flags,
               Address size_result, Address flags_result) {
  constexpr uint32_t peek = 1;
  constexpr uint32_t wait_for_all = 2;
  const auto socket = call.socket(fd, rights::read);
  require(flags <= (peek | wait_for_all), EINVAL);
  const bool fills = flags == wait_for_all && socket->type == FileType::stream_socket &&
                     !(socket->flags & fd_flags::nonblocking);
  Buffers buffers(call, list, count, Direction::into_guest);
  bool truncated = false;
  while (!buffers.done()) {
    std::vector<iovec> pieces = buffers.next();
    msghdr message = message_of(pieces);
    const size_t size = when_ready(call, *socket, POLLIN, [&](int from) {
      return ::recvmsg(from, &message, MSG_DONTWAIT | (flags & peek ? MSG_PEEK : 0));
    });
    buffers.advance(size);
    truncated = message.msg_flags & MSG_TRUNC;
    if (size == 0 || !fills) break;
  }
  call.store(size_result, buffers.transferred());
  call.store<uint16_t>(flags_result, truncated);
}

void sock_accept(Call& call, uint32_t fd, uint32_t flags, Address result) {
  const auto listener = call.socket(fd, rights::accept);
  require(flags == 0 || flags == fd_flags::nonblocking, EINVAL);
  int listens = 0;
  socklen_t size = sizeof listens;
  checked(::getsockopt(listener->descriptor.get(), SOL_SOCKET, SO_ACCEPTCONN, &listens, &size));
  require(listens != 0, EINVAL);
  const size_t accepted = when_ready(call, *listener, POLLIN, [](int from) {
    return ::accept4(from, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  });
  OpenFile connection(Descriptor(static_cast<int>(accepted)));
  connection.flags = static_cast<uint16_t>(flags);
  call.store(result, call.state().files.add(std::move(connection)));
}

}  // namespace

std::span<const Binding> transfer_calls() {
  static constexpr Binding calls[] = {
      FERRY_WASI_BINDING(fd_write),    FERRY_WASI_BINDING(fd_read),   FERRY_WASI_BINDING(fd_pread),
      FERRY_WASI_BINDING(fd_pwrite),   FERRY_WASI_BINDING(sock_send), FERRY_WASI_BINDING(sock_recv),
      FERRY_WASI_BINDING(sock_accept),
  };
  return calls;
}

}  // namespace ferry::wasi
