// Carries the heavy calls of one instance to a server. This is an interface so that a host which
// attaches no server links none of the client.
#pragma once

#include "vm/include/ferry/options.hpp"
#include "vm/include/ferry/report.hpp"
#include "vm/pack/code_receiver.hpp"
#include "vm/runtime/instance.hpp"

namespace ferry {

/// Null unless the options would take machine code from a server that TLS does not verify.
inline const char* native_from_server_fault(const OffloadOptions& options) {
  const bool verified =
      !options.server.empty() && options.server != "local" && options.credentials.any();
  if (!options.native_from_server || verified) return nullptr;
  return "--native-from-server runs the server's machine code, so it needs a server that TLS "
         "verifies; give --server HOST:PORT, --token, and --fingerprint or --ca";
}

/// Use: `prepare` the options, instantiate, `attach`, run, `finish`. It must be destroyed before
/// the instance.
class Offloader {
 public:
  virtual ~Offloader() = default;

  /// Asks for what offloading needs of an instance: the write barrier.
  virtual void prepare(InstanceOptions& options) const = 0;
  /// `instance` has its data segments, and has run no code yet, not even its start function.
  virtual void attach(Instance& instance) = 0;
  /// Comes before `attach`, if the instance has a native tier. The receiver outlives this object.
  virtual void deliver_code_to(CodeReceiver& /*receiver*/) {}
  /// Comes before `attach`, for a program that can start threads. While `any_live` says that one of
  /// those may run, every call stays on the device.
  virtual void watch_threads(std::function<bool()> /*any_live*/) {}
  /// Comes before `attach`. Calls stay on the device unless `is_private` says that no mapped file
  /// changes the memory behind its barrier.
  virtual void watch_mappings(std::function<bool()> /*is_private*/) {}

  /// The import "ferry.v1" "keep_private": these bytes never leave the device.
  virtual void keep_private(uint32_t address, uint32_t size) = 0;
  /// The import "ferry.v1" "release_private": the bytes may travel again.
  virtual void release_private(uint32_t address, uint32_t size) = 0;
  /// The host has just written these bytes. They travel only once a call touches their page.
  virtual void keep_until_touched(uint32_t address, uint32_t size) = 0;

  /// Hangs up, saves learned costs, and says what ran where. Later calls stay on the device.
  virtual Report finish() = 0;
};

}  // namespace ferry
