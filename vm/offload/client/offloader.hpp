// Carries the heavy calls of one instance to a server.
#pragma once

#include <cstdint>
#include <memory>

#include "vm/include/ferry/options.hpp"
#include "vm/include/ferry/report.hpp"

namespace ferry {

struct Module;
struct InstanceOptions;
class Instance;

/// Use: construct, `prepare` the options, instantiate, `attach`, run, `finish`.
class Offloader {
 public:
  /// Throws Error for options that make no sense. An unreachable server is no error.
  Offloader(std::shared_ptr<const Module> module, OffloadOptions options);
  Offloader(const Offloader&) = delete;
  Offloader& operator=(const Offloader&) = delete;
  /// Must run before the instance is destroyed.
  ~Offloader();

  /// Asks for what offloading needs of an instance: interceptable calls and the write barrier.
  void prepare(InstanceOptions& options) const;

  /// `instance` has its data segments, and has run no code yet, not even its start function.
  void attach(Instance& instance);

  /// The import "ferry.v1" "keep_private" (i32 address, i32 size): these bytes never leave the
  /// device. Without an Offloader, bind it to a function that does nothing.
  void keep_private(uint32_t address, uint32_t size);
  /// The import "ferry.v1" "release_private", of the same type: the bytes may travel again.
  void release_private(uint32_t address, uint32_t size);
  /// The host has just written these bytes. They travel only once a call touches their page.
  void keep_until_touched(uint32_t address, uint32_t size);

  /// Hangs up, saves learned costs, and says what ran where. Later calls stay on the device.
  Report finish();

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace ferry
