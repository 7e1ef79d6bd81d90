#include "vm/offload/channel.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "vm/offload/wire.hpp"

namespace ferry {
namespace {

constexpr size_t read_size = 16 << 10;
/// An empty buffer that has grown past this is freed.
constexpr size_t kept_capacity = 64 << 10;

static_assert(std::endian::native == std::endian::little);

/// Whether a failed send or recv may be tried again.
void require_transient_error() {
  if (errno == EAGAIN || errno == EINTR) return;
  throw Disconnected("the connection broke: " + std::generic_category().message(errno));
}

}  // namespace

Channel::Channel(Descriptor socket) : socket_(std::move(socket)) {
  // These fail, harmlessly, on a local socket. Few unsent bytes let a cancellation through soon.
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket_.get(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 128 << 10);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 120);
}

void Channel::send(const Message& message) {
  const size_t size = message.ByteSizeLong();
  if (size > wire::max_message_bytes) fail("a message of {} bytes is too large to send", size);
  const size_t start = output_.size();
  output_.resize(start + header_bytes + size);
  const auto header = static_cast<uint32_t>(size);
  std::memcpy(&output_[start], &header, header_bytes);
  message.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(output_.data() + start + header_bytes));
  bytes_sent_ += header_bytes + size;
  write_some();
}

bool Channel::take(Message& message) {
  const size_t available = input_end_ - input_start_;
  if (available < header_bytes) return false;
  uint32_t size = 0;
  std::memcpy(&size, &input_[input_start_], header_bytes);
  if (size > wire::max_message_bytes) {
    fail("the other side does not speak Ferry's protocol, or sent a message of over {} MiB",
         wire::max_message_bytes >> 20);
  }
  if (available - header_bytes < size) return false;
  if (!message.ParseFromArray(input_.data() + input_start_ + header_bytes,
                              static_cast<int>(size))) {
    fail("the other side does not speak Ferry's protocol, or sent a corrupt message");
  }
  input_start_ += header_bytes + size;
  if (input_start_ == input_end_) {
    input_start_ = input_end_ = 0;
    if (input_.size() > kept_capacity) std::string().swap(input_);
  }
  return true;
}

bool Channel::transfer(Time deadline, int other) {
  // A peer that only talks must not fill our memory while we wait for it to listen.
  if (input_end_ - input_start_ > 2 * wire::max_message_bytes)
    fail("the other side sends too much");
  pollfd watched[] = {{socket_.get(), POLLIN, 0}, {other, POLLIN, 0}};
  if (!flushed()) watched[0].events |= POLLOUT;
  const auto left = std::max(deadline - Clock::now(), Clock::duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
  const timespec timeout{static_cast<time_t>(seconds.count()),
                         static_cast<long>(std::chrono::nanoseconds(left - seconds).count())};
  const int ready = ::ppoll(watched, 2, &timeout, nullptr);
  if (ready < 0 && errno != EINTR) fail_errno("poll");
  if (ready < 0) return true;
  if ((watched[0].revents & ~POLLOUT) != 0) read_some();
  if ((watched[0].revents & POLLOUT) != 0) write_some();
  return watched[0].revents != 0;
}

bool Channel::receive(Message& message, Time deadline, int other) {
  while (!take(message)) {
    if (!transfer(deadline, other) || Clock::now() >= deadline) return take(message);
  }
  return true;
}

bool Channel::flush(Time deadline) {
  while (!flushed() && transfer(deadline) && Clock::now() < deadline) {
  }
  return flushed();
}

void Channel::write_some() {
  const ssize_t written = ::send(socket_.get(), output_.data() + output_start_,
                                 output_.size() - output_start_, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (written < 0) return require_transient_error();
  output_start_ += written;
  if (output_start_ < output_.size()) return;
  output_start_ = 0;
  output_.clear();
  if (output_.capacity() > kept_capacity) output_.shrink_to_fit();
}

void Channel::read_some() {
  if (input_.size() - input_end_ < read_size / 2) {
    input_.erase(0, input_start_);
    input_end_ -= std::exchange(input_start_, 0);
    // Growing with what has come, and not with what a header promises, keeps lies cheap.
    input_.resize(std::max(input_end_ * 3, read_size));
  }
  const ssize_t count =
      ::recv(socket_.get(), &input_[input_end_], input_.size() - input_end_, MSG_DONTWAIT);
  if (count == 0) throw Disconnected("the other side closed the connection");
  if (count < 0) return require_transient_error();
  input_end_ += count;
  bytes_received_ += count;
}

}  // namespace ferry
