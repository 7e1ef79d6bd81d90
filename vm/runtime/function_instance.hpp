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
  /// loop to compile, intercept, or call an import.
  std::atomic<const std::byte*> entry = nullptr;
  Instance* instance = nullptr;
  const FunctionType* type = nullptr;  ///< Equal types of one module have one address.
  uint32_t index = 0;
  std::atomic<bool> intercepted = false;
  std::atomic<const std::byte*> body = nullptr;  ///< Null until the first call.
  std::vector<std::byte> code;                   ///< What `body` points to.
  std::atomic<CallGate*> gate = nullptr;
};

}  // namespace ferry
