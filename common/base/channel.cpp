#include "common/base/channel.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "common/protocol/wire.hpp"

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

Channel::Channel(Descriptor socket)
    : socket_(std::move(socket)), max_message_bytes_(wire::max_message_bytes) {
  // These fail, harmlessly, on a local socket. Few unsent bytes let a cancellation through soon.
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket_.get(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 128 << 10);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 120);
}

void Channel::encrypt(std::unique_ptr<Cipher> cipher) {
  cipher_ = std::move(cipher);
  cipher_->open({}, output_);
  bytes_sent_ += output_.size();
}

size_t Channel::wire_size(const Message& message) const {
  const size_t size = header_bytes + message.ByteSizeLong();
  return cipher_ ? cipher_->sealed_size(size) : size;
}

void Channel::send(const Message& message) {
  const size_t size = message.ByteSizeLong();
  if (size > wire::max_message_bytes) fail("a message of {} bytes is too large to send", size);
  std::string unsealed;
  std::string& plain = cipher_ ? unsealed : output_;
  const size_t start = plain.size();
  plain.resize(start + header_bytes + size);
  const auto header = static_cast<uint32_t>(size);
  std::memcpy(&plain[start], &header, header_bytes);
  message.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(plain.data() + start + header_bytes));
  if (cipher_) return send_bytes(unsealed);
  bytes_sent_ += header_bytes + size;
  write_some();
}

void Channel::send_bytes(std::string_view bytes) {
  if (bytes.empty()) return;
  const size_t before = output_.size();
  if (cipher_) {
    cipher_->seal(bytes, output_);
  } else {
    output_ += bytes;
  }
  bytes_sent_ += output_.size() - before;
  write_some();
}

std::string_view Channel::take_bytes() {
  const size_t start = std::exchange(input_start_, 0);
  return {input_.data() + start, std::exchange(input_end_, 0) - start};
}

void Channel::move_bytes(short revents) {
  if ((revents & ~POLLOUT) != 0) read_some();
  if ((revents & POLLOUT) != 0) write_some();
}

bool Channel::take(Message& message) {
  const size_t available = buffered();
  if (available < header_bytes) return false;
  uint32_t size = 0;
  std::memcpy(&size, &input_[input_start_], header_bytes);
  if (size > max_message_bytes_) {
    fail("the other side does not speak Ferry's protocol, or sent a message of over {} KiB",
         max_message_bytes_ >> 10);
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
  // So many bytes hold a whole message. Until that is taken the socket is not read, which slows a
  // sender that is too fast, and bounds our memory.
  const bool full = buffered() >= header_bytes + max_message_bytes_;
  pollfd watched[] = {{socket_.get(), static_cast<short>(full ? 0 : POLLIN), 0},
                      {other, POLLIN, 0}};
  if (!flushed()) watched[0].events |= POLLOUT;
  const auto left = std::max(deadline - Clock::now(), Clock::duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
  const timespec timeout{static_cast<time_t>(seconds.count()),
                         static_cast<long>(std::chrono::nanoseconds(left - seconds).count())};
  const int ready = ::ppoll(watched, 2, &timeout, nullptr);
  if (ready < 0 && errno != EINTR) fail_errno("poll");
  if (ready < 0) return true;
  move_bytes(watched[0].revents);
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

void Channel::make_room() {
  input_.erase(0, input_start_);
  input_end_ -= std::exchange(input_start_, 0);
  // Growing with what has come, and not with what a header promises, keeps lies cheap.
  input_.resize(std::max(input_end_ * 3, read_size));
}

void Channel::read_some() {
  if (input_.size() - input_end_ < read_size / 2) make_room();
  const ssize_t count =
      ::recv(socket_.get(), &input_[input_end_], input_.size() - input_end_, MSG_DONTWAIT);
  if (count == 0) throw Disconnected("the other side closed the connection");
  if (count < 0) return require_transient_error();
  bytes_received_ += count;
  if (!cipher_) {
    input_end_ += count;
    return;
  }
  const size_t before = output_.size();
  const std::string plain =
      cipher_->open({&input_[input_end_], static_cast<size_t>(count)}, output_);
  bytes_sent_ += output_.size() - before;
  input_.replace(input_end_, plain.size(), plain);
  input_end_ += plain.size();
}

}  // namespace ferry
