// A worker's session with ferry-opencl.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "server/gpu/channel.hpp"

namespace ferry::opencl {

class Link {
 public:
  /// `listener` is from OpenClService::connect. The module's bytes must outlive the link.
  Link(Descriptor listener, int memory_file, std::span<const uint8_t> module)
      : listener_(std::move(listener)), memory_file_(memory_file), module_(module) {}

  /// Opens a session unless one is open. Returns why there is none, or nothing. Without `wait` it
  /// gives up on accelerators that are still starting. Throws Error once `cancelled` is true.
  std::string open(bool wait, const std::atomic<bool>* cancelled);
  bool is_open() const { return channel_ && greeted_; }

  /// Of the open session.
  const Greeting& greeting() const { return greeting_; }
  void close() { channel_.reset(); }

  /// Whether the process has ended the session since the last request. It is then closed.
  bool has_ended();
  /// Why the last session ended. It completes "not on OpenCL: ...".
  const std::string& ending() const { return ending_; }

  /// For a request that has no reply.
  void tell(const Request& request);

  /// Nothing if the session has ended. Throws Error once `cancelled` is true. Either closes the
  /// session, and what it had on the accelerator is gone.
  std::optional<Reply> ask(const Request& request, const std::atomic<bool>* cancelled = nullptr);

  /// The second half of `ask`, after `tell`.
  std::optional<Reply> receive(const std::atomic<bool>* cancelled);

 private:
  static constexpr const char* driver_crashed = "the driver crashed or hung";

  Descriptor listener_;
  int memory_file_;
  std::span<const uint8_t> module_;
  std::optional<Channel> channel_;
  bool greeted_ = false;
  /// As the latest placement said.
  bool may_poll_ = false;
  Greeting greeting_;
  /// Why no session will ever open.
  std::string refusal_;
  std::string ending_ = driver_crashed;
};

}  // namespace ferry::opencl
