// Opens a function's CallGate for arguments like those of its tiny calls, so that millions of them
// do not each pay for a decision.
#pragma once

#include <span>

#include "common/wasm/types.hpp"
#include "vm/runtime/call_gate.hpp"

namespace ferry {

class TinyCallFilter {
 public:
  TinyCallFilter(CallGate& gate, const FunctionType& type);

  /// Widens the box to hold these arguments. True if that opened the gate.
  bool note_tiny(std::span<const Value> arguments);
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
};

}  // namespace ferry
