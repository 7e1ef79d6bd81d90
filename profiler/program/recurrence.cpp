// Runs a loop's body a few times on a machine of unlimited width, and sees how fast time passes.
#include "profiler/program/recurrence.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ferry::profiler {
namespace {

constexpr uint32_t call_cycles = 40;
constexpr uint32_t multiplication_cycles = 4;

struct Delay {
  uint32_t cycles = 1;
  bool is_sum = false;
  bool divides_integers = false;
};

constexpr Delay delay_of(const OpcodeInfo& about) {
  const std::string_view text = about.text;
  const auto has = [&](std::string_view part) { return text.find(part) != text.npos; };
  const bool is_float = has("f32") || has("f64");
  if (about.access_size != 0) return {5};
  if (about.has(OpcodeFlags::divides)) return {14, false, !is_float};
  return {is_float || has(".mul") ? multiplication_cycles : 1, has(".add") || has(".sub")};
}

constexpr auto delays = [] {
  std::array<Delay, opcode_count> all;
  for (size_t i = 0; i < opcode_count; ++i) all[i] = delay_of(info(static_cast<Opcode>(i)));
  return all;
}();

/// A compiler turns a division by a constant into a multiplication.
Delay delay_at(std::span<const Step> body, size_t place) {
  const Delay delay = delays[static_cast<size_t>(body[place].opcode)];
  const bool by_constant = delay.divides_integers && place > 0 &&
                           info(body[place - 1].opcode).has(OpcodeFlags::constant);
  return by_constant ? Delay{multiplication_cycles} : delay;
}

/// The cycle at which each value is ready.
class DependenceChains {
 public:
  explicit DependenceChains(bool sums_are_free) : sums_are_free_(sums_are_free) {}

  /// By how much each iteration delays the local that it delays most.
  uint32_t pace(std::span<const Step> body) && {
    // Enough to get past what is not carried, and to go round a chain through two variables.
    for (int round = 0; round < 4; ++round) run(body);
    const auto before = locals_;
    run(body);
    run(body);
    uint64_t most = 0;
    for (const auto& [local, ready] : locals_) most = std::max(most, ready - before.at(local));
    return static_cast<uint32_t>(most / 2);
  }

 private:
  uint64_t latest_of(size_t operands) {
    uint64_t latest = 0;
    for (; operands > 0 && !stack_.empty(); --operands, stack_.pop_back()) {
      latest = std::max(latest, stack_.back());
    }
    return latest;
  }

  void run(std::span<const Step> body) {
    stack_.clear();
    for (size_t place = 0; place < body.size(); ++place) {
      const auto [opcode, operand] = body[place];
      if (opcode == Opcode::local_get) {
        stack_.push_back(locals_[operand]);
      } else if (opcode == Opcode::local_set || opcode == Opcode::local_tee) {
        locals_[operand] = latest_of(1);
        if (opcode == Opcode::local_tee) stack_.push_back(locals_[operand]);
      } else if (opcode == Opcode::select || opcode == Opcode::select_typed) {
        stack_.push_back(latest_of(3) + 1);
      } else if (opcode == Opcode::call) {
        stack_.push_back(latest_of(operand) + call_cycles);
      } else if (opcode == Opcode::global_get || info(opcode).has(OpcodeFlags::calls)) {
        stack_.push_back(0);
      } else if (has_fixed_type(opcode)) {
        const Delay delay = delay_at(body, place);
        const uint64_t ready = latest_of(info(opcode).operand_count()) +
                               (sums_are_free_ && delay.is_sum ? 0 : delay.cycles);
        if (info(opcode).result != ValueType::none) stack_.push_back(ready);
      }
    }
  }

  bool sums_are_free_;
  std::unordered_map<uint32_t, uint64_t> locals_;
  std::vector<uint64_t> stack_;
};

/// Branches within the body can become selections unless it stores, and only one may leave it or
/// go round.
bool is_straight(std::span<const Step> body) {
  int exits = 0;
  uint32_t open_blocks = 0;
  bool forks = false;
  bool stores = false;
  for (size_t place = 0; place < body.size(); ++place) {
    const auto [opcode, operand] = body[place];
    if (info(opcode).has(OpcodeFlags::opens_block)) ++open_blocks;
    if (opcode == Opcode::end && open_blocks > 0) --open_blocks;
    forks |= open_blocks > 0;
    stores |= info(opcode).is_store();
    exits += opcode == Opcode::br_if && operand >= open_blocks;
    if (info(opcode).has(OpcodeFlags::calls) || opcode == Opcode::br_table ||
        delay_at(body, place).divides_integers) {
      return false;
    }
  }
  return exits <= 1 && !(forks && stores);
}

}  // namespace

Recurrence recurrence_of(std::span<const Step> body) {
  return {DependenceChains(false).pace(body),
          is_straight(body) && DependenceChains(true).pace(body) == 0};
}

}  // namespace ferry::profiler
