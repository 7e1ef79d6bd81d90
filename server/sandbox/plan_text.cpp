// A unit is its effort, and then each function with its use of a team. A plan is a line each for
// the name, the reach and every unit, then an empty line and the proof.
#include "server/sandbox/plan_text.hpp"

#include <fmt/format.h>

#include <charconv>

#include "common/base/text.hpp"

namespace ferry::sandbox {
namespace {

void require_well_formed(bool condition) {
  if (!condition) fail("its analysis gave a malformed answer");
}

std::string_view take_line(std::string_view& text) {
  const size_t end = text.find('\n');
  require_well_formed(end != std::string_view::npos);
  return std::exchange(text, text.substr(end + 1)).substr(0, end);
}

}  // namespace

std::string to_text(std::span<const uint32_t> numbers) {
  return fmt::format("{}\n", fmt::join(numbers, " "));
}

std::string to_text(const Target& target) {
  return to_text(std::array<uint32_t, 4>{static_cast<uint32_t>(target.architecture),
                                         static_cast<uint32_t>(target.side), target.explicit_bounds,
                                         target.portable});
}

std::string to_text(const PlannedUnit& unit) {
  std::vector<uint32_t> numbers{static_cast<uint32_t>(unit.most)};
  for (const uint32_t function : unit.functions) {
    const auto use = unit.team_uses.find(function);
    numbers.push_back(function);
    numbers.push_back(use != unit.team_uses.end() ? use->second : FERRY_TEAM_UNUSED);
  }
  return to_text(numbers);
}

std::string to_text(const FunctionPlan& plan) {
  std::string text = printable(plan.name) + '\n' + to_text(plan.code.reach);
  for (const PlannedUnit& unit : plan.code.units) text += to_text(unit);
  return text + '\n' + plan.proof;
}

std::vector<uint32_t> take_numbers(std::string_view& text) {
  std::vector<uint32_t> numbers;
  for (std::string_view line = take_line(text); !line.empty();) {
    const auto [end, error] =
        std::from_chars(line.data(), line.data() + line.size(), numbers.emplace_back());
    require_well_formed(error == std::errc());
    line.remove_prefix(std::min<size_t>(end - line.data() + 1, line.size()));
  }
  return numbers;
}

Effort to_effort(uint32_t number) {
  require_well_formed(number <= static_cast<uint32_t>(Effort::full));
  return static_cast<Effort>(number);
}

Target take_target(std::string_view& text) {
  const std::vector<uint32_t> numbers = take_numbers(text);
  require_well_formed(numbers.size() == 4);
  return {static_cast<Target::Architecture>(numbers[0]), static_cast<Target::Side>(numbers[1]),
          numbers[2] != 0, numbers[3] != 0};
}

PlannedUnit take_unit(std::string_view& text) {
  const std::vector<uint32_t> numbers = take_numbers(text);
  require_well_formed(numbers.size() % 2 == 1);
  PlannedUnit unit{.most = to_effort(numbers[0])};
  for (size_t i = 1; i < numbers.size(); i += 2) {
    unit.functions.push_back(numbers[i]);
    const uint32_t use = numbers[i + 1];
    require_well_formed(use <= FERRY_TEAM_REPLICATED);
    if (use != FERRY_TEAM_UNUSED) unit.team_uses[numbers[i]] = static_cast<FerryTeamUse>(use);
  }
  return unit;
}

FunctionPlan take_plan(std::string_view& text) {
  FunctionPlan plan;
  plan.name = take_line(text);
  plan.code.reach = take_numbers(text);
  while (!text.starts_with('\n')) plan.code.units.push_back(take_unit(text));
  plan.proof = std::exchange(text, {}).substr(1);
  return plan;
}

}  // namespace ferry::sandbox
