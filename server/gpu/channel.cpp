#include "server/gpu/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "common/base/stopwatch.hpp"
#include "common/wasm/limits.hpp"

namespace ferry::opencl {
namespace {

/// The largest message is a module.
constexpr uint32_t max_message = module_limits::bytes + 1024;

bool read_fully(const Descriptor& socket, void* buffer, size_t size) {
  for (auto* next = static_cast<char*>(buffer); size > 0;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(socket.get(), next, size));
    if (got <= 0) return false;
    next += got;
    size -= got;
  }
  return true;
}

}  // namespace

bool Channel::send(const google::protobuf::MessageLite& message) {
  const auto size = static_cast<uint32_t>(message.ByteSizeLong());
  std::string frame(reinterpret_cast<const char*>(&size), sizeof size);
  message.AppendToString(&frame);
  for (size_t done = 0; done < frame.size();) {
    iovec rest{frame.data() + done, frame.size() - done};
    const msghdr header{nullptr, 0, &rest, 1, nullptr, 0, 0};
    const ssize_t sent = TEMP_FAILURE_RETRY(::sendmsg(socket_.get(), &header, MSG_NOSIGNAL));
    if (sent <= 0) return false;
    done += sent;
  }
  return true;
}

bool Channel::receive(google::protobuf::MessageLite& message) {
  uint32_t size = 0;
  if (!read_fully(socket_, &size, sizeof size) || size > max_message) return false;
  std::string bytes(size, '\0');
  return read_fully(socket_, bytes.data(), size) && message.ParseFromString(bytes);
}

bool Channel::wait(std::chrono::microseconds time) const {
  pollfd request{socket_.get(), POLLIN, 0};
  const timespec limit{time.count() / 1'000'000, time.count() % 1'000'000 * 1000};
  return TEMP_FAILURE_RETRY(::ppoll(&request, 1, &limit, nullptr)) > 0;
}

void Channel::poll() const {
  for (const Stopwatch waited; !wait({}) && waited.seconds() < poll_seconds;) {
    std::this_thread::yield();
  }
}

bool connect(const Descriptor& listener, const Descriptor& socket, int memory) {
  return send_files(listener, std::array{socket.get(), memory});
}

std::optional<Connection> admit(const Descriptor& listener) {
  std::vector<Descriptor> files = receive_files(listener);
  if (files.size() != 2) return std::nullopt;
  return Connection{std::move(files[0]), std::move(files[1])};
}

void encode(const PageRuns& pages, Pages& message) {
  for (const PageSpan run : pages.runs()) {
    message.add_bounds(run.first);
    message.add_bounds(run.end);
  }
}

PageRuns decode(const Pages& message) {
  PageRuns pages;
  for (int i = 0; i + 1 < message.bounds_size(); i += 2) {
    pages.add({message.bounds(i), message.bounds(i + 1)});
  }
  return pages;
}

void encode(const LoopCode& loop, Loop& message) {
  message.set_body(loop.body);
  message.set_init(loop.init);
  message.set_merge(loop.merge);
  message.set_partial_size(loop.partial_size);
  message.set_context_size(loop.context_size);
}

LoopCode decode(const Loop& message) {
  return {message.body(), message.init(), message.merge(), message.partial_size(),
          message.context_size()};
}

}  // namespace ferry::opencl
