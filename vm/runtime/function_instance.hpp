// A function of an instance, and its compiled code.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/wasm/types.hpp"
#include "vm/runtime/call_gate.hpp"

namespace ferry {

class Instance;

/// What a funcref points to. It lives as long as its instance.
struct FunctionInstance {
  /// Where a call continues: at the compiled body, or at a detour that leaves the interpreter's
  /// loop to compile, intercept, run native code, or call an import.
  std::atomic<const std::byte*> entry = nullptr;
  /// What `entry` is while the function is not intercepted.
  std::atomic<const std::byte*> own_entry = nullptr;
  Instance* instance = nullptr;
  const FunctionType* type = nullptr;  ///< Equal types of one module have one address.
  uint32_t index = 0;
  std::atomic<bool> intercepted = false;
  std::atomic<bool> native = false;              ///< Whether the native tier has its code.
  std::atomic<const std::byte*> body = nullptr;  ///< Null until it is first interpreted.
  std::vector<std::byte> code;                   ///< What `body` points to.
  std::atomic<CallGate*> gate = nullptr;
};

}  // namespace ferry
