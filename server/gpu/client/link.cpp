#include "server/gpu/client/link.hpp"

namespace ferry::opencl {

using namespace std::chrono_literals;

std::string Link::open(bool wait, const std::atomic<bool>* cancelled) {
  if (is_open() || !refusal_.empty()) return refusal_;
  const bool connects = !channel_;
  if (connects) {
    Descriptor socket = connect_local(listener_, memory_file_);
    if (!socket) return "the server's OpenCL process is not running";
    channel_.emplace(std::move(socket), max_message_bytes);
    greeted_ = false;
  }
  // A process that has started answers well within this time.
  if (!wait && !channel_->wait(Clock::now() + (connects ? 5ms : 0ms)))
    return "the server's devices are starting";
  const std::optional<Reply> greeting = receive(cancelled);
  if (!greeting) return "the server's OpenCL process is not running";
  refusal_ = greeting->problem();
  if (refusal_.empty()) {
    greeted_ = true;
    greeting_ = greeting->greeting();
    Request request;
    request.set_module(module_.data(), module_.size());
    tell(request);
  } else {
    channel_.reset();
  }
  return refusal_;
}

bool Link::has_ended() {
  if (!is_open() || !channel_->wait(Clock::now())) return false;
  receive(nullptr);
  channel_.reset();
  return true;
}

void Link::tell(const Request& request) {
  // The next request notices a failure.
  if (is_open()) channel_->send_blocking(request);
}

std::optional<Reply> Link::ask(const Request& request, const std::atomic<bool>* cancelled) {
  if (!is_open()) return std::nullopt;
  tell(request);
  return receive(cancelled);
}

std::optional<Reply> Link::receive(const std::atomic<bool>* cancelled) {
  if (!channel_) return std::nullopt;
  if (may_poll_) spin_wait(*channel_);
  while (cancelled != nullptr && !channel_->wait(Clock::now() + 10ms)) {
    if (*cancelled) {
      channel_.reset();
      fail("the call was cancelled");
    }
  }
  Reply reply;
  if (channel_->receive_blocking(reply) && reply.failure().empty()) {
    if (reply.has_placed()) may_poll_ = reply.placed().may_poll();
    return reply;
  }
  ending_ = reply.failure().empty() ? driver_crashed : reply.failure();
  channel_.reset();
  return std::nullopt;
}

}  // namespace ferry::opencl
