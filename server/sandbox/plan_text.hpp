// Plans as lines of numbers, for the gateway and its analyses to exchange.
#pragma once

#include "server/sandbox/analysis.hpp"

namespace ferry::sandbox {

/// Each of the first three is one line, with its end.
std::string to_text(const Target& target);
std::string to_text(std::span<const uint32_t> numbers);
std::string to_text(const PlannedUnit& unit);
std::string to_text(const FunctionPlan& plan);

/// These take what they read off the front of `text`. They throw Error if it is malformed.
std::vector<uint32_t> take_numbers(std::string_view& text);
Target take_target(std::string_view& text);
PlannedUnit take_unit(std::string_view& text);
FunctionPlan take_plan(std::string_view& text);

/// Throws Error unless the number is that of an Effort.
Effort to_effort(uint32_t number);

}  // namespace ferry::sandbox
