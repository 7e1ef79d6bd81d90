#include "vm/offload/gatekeeper.hpp"

#include <algorithm>

namespace ferry {
namespace {

/// The tiny calls in a row that open a gate whose box has once held a long call.
constexpr uint32_t wary_streak = 1024;

}  // namespace

Gatekeeper::Gatekeeper(CallGate& gate, const FunctionType& type) : gate_(gate), type_(type) {
  for (uint32_t i = 0; i < type.parameters.size() && gate.limit_count < CallGate::max_limits; ++i) {
    if (type.parameters[i] == ValueType::i32 || type.parameters[i] == ValueType::i64) {
      gate.limits[gate.limit_count++].parameter = i;
    }
  }
  empty_box();
}

bool Gatekeeper::note_tiny(std::span<const Value> arguments) {
  for (CallGate::Limit& limit : std::span(gate_.limits).first(gate_.limit_count)) {
    limit.low = std::min(limit.low, value(limit, arguments));
    limit.high = std::max(limit.high, value(limit, arguments));
  }
  if (!gate_.shut.load(std::memory_order_relaxed) || ++streak_ < needed_) return false;
  streak_ = 0;
  gate_.shut = false;
  return true;
}

void Gatekeeper::note_long(std::span<const Value> arguments) {
  const bool inside = std::ranges::all_of(gate_.box(), [&](const CallGate::Limit& limit) {
    return value(limit, arguments) >= limit.low && value(limit, arguments) <= limit.high;
  });
  if (!inside) return;
  gate_.shut = true;
  streak_ = 0;
  needed_ = wary_streak;
  empty_box();
}

void Gatekeeper::open_wide() {
  gate_.limit_count = 0;
  gate_.shut = false;
}

int64_t Gatekeeper::value(const CallGate::Limit& limit, std::span<const Value> arguments) const {
  const Value argument = arguments[limit.parameter];
  return type_.parameters[limit.parameter] == ValueType::i32 ? argument.as<int32_t>()
                                                             : argument.as<int64_t>();
}

void Gatekeeper::empty_box() {
  for (CallGate::Limit& limit : gate_.limits) limit = {limit.parameter, INT64_MAX, INT64_MIN};
}

}  // namespace ferry
