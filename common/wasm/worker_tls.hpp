// Where the thread-local variables of OpenMP's helpers lie, on a device and on the server.
#pragma once

#include <cstdint>
#include <optional>

#include "common/wasm/module.hpp"

namespace ferry {

/// The global that points to a thread's variables, if the module has threads and names it.
inline std::optional<uint32_t> find_tls_base(const Module& module) {
  if (!module.has_shared_memory()) return std::nullopt;
  const std::optional<uint32_t> exported = module.find_export("__tls_base", ExternalKind::global);
  for (uint32_t index = 0; index < module.globals.size(); ++index) {
    const Global& global = module.globals[index];
    if (index != exported && global.name != "__tls_base") continue;
    if (global.type == ValueType::i32 && module.is_per_thread(index)) return index;
  }
  return std::nullopt;
}

/// A helper starts each region with worker 0's globals, except that its `__tls_base` is the address
/// of a block that the guest has prepared. The members are indices of globals.
struct WorkerTls {
  uint32_t tls_base_global = 0;
  uint32_t base_global = 0;
  uint32_t stride_global = 0;

  /// Nothing for a module that prepares no such blocks.
  static std::optional<WorkerTls> of(const Module& module) {
    const auto tls_base = module.find_export("__tls_base", ExternalKind::global);
    const auto base = module.find_export("__ferry_worker_tls", ExternalKind::global);
    const auto stride = module.find_export("__ferry_worker_tls_stride", ExternalKind::global);
    if (!tls_base || !base || !stride) return std::nullopt;
    for (const uint32_t index : {*tls_base, *base, *stride}) {
      const Global& global = module.globals[index];
      if (global.type != ValueType::i32 || !global.is_mutable) return std::nullopt;
    }
    return WorkerTls{*tls_base, *base, *stride};
  }

  /// `worker` counts from 1. The others are the values of worker 0's globals.
  static uint32_t address(uint32_t worker, uint32_t base, uint32_t stride) {
    return base + worker * stride;
  }
};

}  // namespace ferry
