#include "server/opencl/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "vm/module/limits.hpp"
#include "vm/support/error.hpp"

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

/// One byte, and room for a visitor's two descriptors.
struct Knock {
  using Descriptors = std::array<int, 2>;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  int ends[2];
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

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

bool Channel::wait(std::chrono::milliseconds time) const {
  pollfd request{socket_.get(), POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&request, 1, static_cast<int>(time.count()))) > 0;
}

bool knock(const Descriptor& door, const Descriptor& socket, int memory) {
  const Knock::Descriptors descriptors{socket.get(), memory};
  Knock knock;
  cmsghdr* rights = CMSG_FIRSTHDR(&knock.message);
  *rights = {CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof descriptors);
  return ::sendmsg(door.get(), &knock.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::optional<Visitor> admit(const Descriptor& door) {
  Knock knock;
  if (TEMP_FAILURE_RETRY(::recvmsg(door.get(), &knock.message, MSG_CMSG_CLOEXEC)) < 0) {
    fail_errno("the server's door");
  }
  Knock::Descriptors descriptors{-1, -1};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&knock.message)) {
    std::memcpy(descriptors.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  }
  Visitor visitor{Descriptor(descriptors[0]), Descriptor(descriptors[1])};
  if (!visitor.memory) return std::nullopt;
  return visitor;
}

void encode(const PageSet& pages, Pages& message) {
  for (const PageRun run : pages.runs()) {
    message.add_bounds(run.first);
    message.add_bounds(run.end);
  }
}

PageSet decode(const Pages& message) {
  PageSet pages;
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
