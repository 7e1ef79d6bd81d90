// Formulas over a call's arguments and memory: the profiler writes them, and the device evaluates
// them for each call.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/wasm/memory_view.hpp"
#include "common/wasm/types.hpp"

namespace ferry {

using ReadByte = std::function<uint8_t(size_t address)>;
/// Fills `bytes` from guest memory at `address`, or returns false if they cannot be had.
using GuestReader = std::function<bool(uint32_t address, std::span<uint8_t> bytes)>;

/// What a formula can see of a call that is about to start.
struct CallState {
  std::span<const Value> arguments;
  MemoryView memory;
  uint32_t stack_pointer = 0;
  /// If set, it is read in place of `memory`, which a racing call may be changing.
  ReadByte old_byte = {};
  /// If set, it replaces both, for a memory that can only be asked for.
  const GuestReader* reader = nullptr;
};

/// Operations are on real numbers, and nothing wraps unless it says so. One that has no value, such
/// as a load outside the memory, leaves the whole formula without one.
enum class Operation : uint8_t {
  constant,       ///< The step's number.
  argument,       ///< The low 32 bits, signed, of the argument that the step's number names.
  argument64,     ///< All 64 bits, signed.
  stack_pointer,  ///< The C stack's.
  load8,          ///< The unsigned byte at the operand, which is taken modulo 2^32.
  load16,
  load32,       ///< Signed.
  as_unsigned,  ///< The number in [0, 2^32) that equals the operand modulo 2^32.
  as_signed,    ///< The same in [-2^31, 2^31).
  add,
  multiply,
  quotient,  ///< Rounded down.
  modulo,    ///< What `quotient` leaves.
  min,
  max,
  less,     ///< 1 or 0.
  require,  ///< The second operand, or no value if the first is zero.
};

struct OperationInfo {
  std::string_view name;  ///< In JSON.
  uint8_t operands;
};
/// In the order of Operation.
std::span<const OperationInfo> operations();
inline const OperationInfo& info(Operation operation) {
  return operations()[static_cast<size_t>(operation)];
}

class Expression {
 public:
  struct Step {
    Operation operation = Operation::constant;
    double number = 0;
    bool operator==(const Step&) const = default;
  };
  static constexpr size_t max_steps = 512;
  static constexpr size_t max_depth = 48;

  /// A formula with no value.
  Expression() = default;
  /// Nothing if `steps`, in postfix order, are not one formula within the limits above.
  static std::optional<Expression> from_steps(std::vector<Step> steps);
  static Expression constant(double number);

  bool empty() const { return steps_.empty(); }
  std::span<const Step> steps() const { return steps_; }
  std::optional<double> as_constant() const;
  bool operator==(const Expression&) const = default;

  std::optional<double> evaluate(const CallState& call) const;
  /// Has no value either if a step might have been rounded, or was not whole.
  std::optional<int64_t> evaluate_exactly(const CallState& call) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace ferry
