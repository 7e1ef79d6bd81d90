// Opens a function's CallGate for arguments like those of its tiny calls, so that millions of them
// do not each pay for a decision.
#pragma once

#include <span>

#include "common/wasm/types.hpp"
#include "vm/runtime/call_gate.hpp"

namespace ferry {

class TinyCallFilter {
 public:
  /// The time from the gate's opening until it must be shut.
  struct Period {
    double seconds;
    /// The function is not intercepted meanwhile, so its calls are neither tested nor counted.
    bool released = false;
  };

  TinyCallFilter(CallGate& gate, const FunctionType& type);

  /// Widens the box to hold these arguments. True if that opened the gate.
  bool note_tiny(std::span<const Value> arguments);
  /// After each opening. `native` says whether the function has native code.
  Period begin_period(bool native);
  /// A call that was worth a decision. If the box held it, the box was wrong.
  void note_long(std::span<const Value> arguments);
  /// Lets every call pass from now on.
  void open_wide();

  CallGate& gate() const { return gate_; }

 private:
  int64_t value(const CallGate::Limit& limit, std::span<const Value> arguments) const;
  void empty_box();

  CallGate& gate_;
  const FunctionType& type_;
  uint32_t streak_ = 0;
  uint32_t needed_;
  uint32_t calm_periods_ = 0;
  /// The gate's count when the last period began.
  uint64_t passed_before_ = 0;
  uint32_t releases_left_ = 0;
  /// Calls were counted in the last period.
  bool counted_ = false;
};

}  // namespace ferry
