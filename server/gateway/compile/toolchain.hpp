// All that turns a device's bytecode into code, shared by the whole server.
#pragma once

#include <atomic>

#include "server/gateway/compile/compile_queue.hpp"
#include "server/gateway/options.hpp"

namespace ferry {

struct Toolchain {
  /// Throws Error if no code could ever be compiled and loaded with these options.
  explicit Toolchain(const ServerOptions& options);

  const sandbox::SandboxedAnalysis analysis;
  const CodeCache cache;
  /// Of the files of UnitIndex.
  const std::filesystem::path index_folder;
  /// All that a module's units depend on besides the module.
  const std::string identity;
  std::atomic<uint64_t> compiles_done = 0;
  std::atomic<uint64_t> compiles_failed = 0;
  CompileQueue queue;
};

/// The DamageReport of the server's caches.
void log_damage(const std::filesystem::path& file);

}  // namespace ferry
