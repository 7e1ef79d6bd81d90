// Fits each step to a shape that has a handler, keeping values in accumulators between steps.
#include <algorithm>
#include <optional>

#include "vm/interpreter/catalog.hpp"
#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {
namespace {

using enum Opcode;

/// Each gives the other's result when its operands are swapped. One that commutes is its own
/// mirror.
constexpr std::pair<Opcode, Opcode> mirrors[] = {
    {i32_lt_s, i32_gt_s}, {i32_lt_u, i32_gt_u}, {i32_le_s, i32_ge_s}, {i32_le_u, i32_ge_u},
    {i64_lt_s, i64_gt_s}, {i64_lt_u, i64_gt_u}, {i64_le_s, i64_ge_s}, {i64_le_u, i64_ge_u},
    {f32_lt, f32_gt},     {f32_le, f32_ge},     {f64_lt, f64_gt},     {f64_le, f64_ge}};

/// Each holds when the other does not.
constexpr std::pair<Opcode, Opcode> opposites[] = {
    {i32_eq, i32_ne},     {i32_lt_s, i32_ge_s}, {i32_lt_u, i32_ge_u}, {i32_gt_s, i32_le_s},
    {i32_gt_u, i32_le_u}, {i64_eq, i64_ne},     {i64_lt_s, i64_ge_s}, {i64_lt_u, i64_ge_u},
    {i64_gt_s, i64_le_s}, {i64_gt_u, i64_le_u}, {f32_eq, f32_ne},     {f64_eq, f64_ne}};

std::optional<Opcode> opposite_of(Opcode opcode) {
  for (const auto& [first, second] : opposites) {
    if (opcode == first) return second;
    if (opcode == second) return first;
  }
  return std::nullopt;
}

/// For each opcode, how far its mirror is from it. Every step asks, so there is no search.
constexpr int8_t no_mirror = INT8_MIN;
constexpr auto distance_to_mirror = [] {
  std::array<int8_t, opcode_count> table{};
  for (size_t i = 0; i < opcode_count; ++i) {
    if (!opcode_table[i].has(OpcodeFlags::commutes)) table[i] = no_mirror;
  }
  for (const auto& [first, second] : mirrors) {
    const int distance = static_cast<int>(second) - static_cast<int>(first);
    table[static_cast<size_t>(first)] = static_cast<int8_t>(distance);
    table[static_cast<size_t>(second)] = static_cast<int8_t>(-distance);
  }
  return table;
}();

/// What it costs to find an operand, or leave a result, in each Place.
class Costs {
 public:
  /// Of moving a constant to a slot first.
  static constexpr uint8_t spill = 10;
  /// More than any possible shape costs.
  static constexpr uint8_t impossible = 255;

  Costs() { costs_.fill(impossible); }
  uint8_t& operator[](Place place) { return costs_[static_cast<size_t>(place)]; }

 private:
  std::array<uint8_t, 16> costs_;
};

constexpr uint32_t nowhere = UINT32_MAX;

struct Accumulator {
  uint32_t slot = nowhere;  ///< Whose value it holds.
  /// The step that put it there, for as long as nothing has needed the slot itself.
  uint32_t producer = nowhere;
};

struct Choice {
  Step step;
  Shape shape;
  unsigned cost = Costs::impossible;
};

class Selection {
 public:
  explicit Selection(Routine& routine) {
    const std::vector<Step>& input = routine.steps;
    std::vector<bool> labelled(input.size() + 1);
    for (const uint32_t step : routine.labels) labelled[step] = true;
    std::vector<uint32_t> moved_to(input.size() + 1);
    output_.reserve(input.size());
    for (size_t i = 0; i < input.size(); ++i) {
      moved_to[i] = static_cast<uint32_t>(output_.size());
      if (labelled[i]) accumulators_ = {};
      if (i + 1 < input.size() && !labelled[i + 1] && fold_load(input[i], input[i + 1])) {
        ++i;
      } else {
        commit(choose(input[i]));
      }
    }
    for (uint32_t& step : routine.labels) step = moved_to[step];
    routine.steps = std::move(output_);
  }

 private:
  Accumulator& accumulator(const Operand& operand) {
    return accumulators_[type_number(operand.type)];
  }

  Costs costs_of(const Operand& operand) {
    Costs costs;
    costs[operand.place] = 0;
    if (operand.place == Place::constant) costs[Place::slot] = Costs::spill;
    if (operand.place == Place::at_constant) costs[Place::at_slot] = Costs::spill;
    if (operand.place == Place::slot || operand.place == Place::at_slot) {
      // It is worth most to spare a temporary its slot.
      costs[operand.place] = 1 + operand.last_use;
      if (accumulator(operand).slot == operand.slot) {
        costs[operand.place == Place::slot ? Place::accumulator : Place::at_accumulator] = 0;
      }
    }
    return costs;
  }

  void consider(const Step& step, Choice& best) {
    Costs in[] = {costs_of(step.operands[0]), costs_of(step.operands[1]),
                  costs_of(step.operands[2])};
    Costs out;
    if (step.result.place == Place::slot) {
      out[Place::slot] = out[Place::both] = 0;
    } else {
      out = costs_of(step.result);
    }
    const unsigned cost_before = best.cost;
    for (const Shape shape : shapes_like(step.shape())) {
      const unsigned cost = in[0][shape.operand(0)] + in[1][shape.operand(1)] +
                            in[2][shape.operand(2)] + out[shape.result()];
      if (cost < best.cost) {
        best.shape = shape;
        best.cost = cost;
      }
    }
    if (best.cost < cost_before) best.step = step;
  }

  /// Finds a shape for any step that lowering made.
  Choice choose(Step step) {
    if (step.result.place == Place::branch_unless) {
      if (const auto opposite = opposite_of(step.opcode)) {
        step.opcode = *opposite;
        step.result.place = Place::branch_if;
      }
    }
    Choice best;
    consider(step, best);
    const auto number = static_cast<size_t>(step.opcode);
    if (distance_to_mirror[number] != no_mirror) {
      step.opcode = static_cast<Opcode>(number + distance_to_mirror[number]);
      std::swap(step.operands[0], step.operands[1]);
      consider(step, best);
    }
    return best;
  }

  /// Lets `user` read memory itself, if it alone uses the load and has such a shape.
  bool fold_load(const Step& load, Step user) {
    if (!is_plain_load(load.opcode) || load.operands[0].place == Place::at_constant) return false;
    const auto loaded = std::ranges::find_if(user.operands, [&](const Operand& operand) {
      return operand.place == Place::slot && operand.last_use && operand.slot == load.result.slot;
    });
    // Any other operand in memory would be taken for the address of a load.
    if (loaded == user.operands.end() || info(user.opcode).access_size != 0) return false;
    *loaded = load.operands[0];
    user.position = load.position;  // Only the load can trap.
    const Choice choice = choose(user);
    if (choice.cost >= Costs::spill) return false;
    commit(choice);
    return true;
  }

  /// Moves a constant to its spare slot, for a shape that reads it from there.
  void spill_constant(Operand& operand, Place place) {
    const bool address = operand.place == Place::at_constant && place == Place::at_slot;
    if (!address && (operand.place != Place::constant || place != Place::slot)) return;
    const Operand value{
        .place = Place::constant, .type = operand.type, .bits = address ? 0 : operand.bits};
    operand.place = place;
    append({.opcode = copy,
            .type = value.type,
            .operands = {value},
            .result = {.place = Place::slot, .type = value.type, .slot = operand.slot}});
  }

  void read(Operand& operand, Place place) {
    operand.place = place;
    Accumulator& held = accumulator(operand);
    if (held.slot != operand.slot || held.producer == nowhere) return;
    if (place == Place::slot || place == Place::at_slot) held.producer = nowhere;
    if ((place == Place::accumulator || place == Place::at_accumulator) && operand.last_use) {
      output_[held.producer].result.place = Place::accumulator;
    }
  }

  void commit(Choice choice) {
    Step& step = choice.step;
    for (size_t i = 0; i < max_operands; ++i) {
      spill_constant(step.operands[i], choice.shape.operand(i));
    }
    spill_constant(step.result, choice.shape.result());
    for (size_t i = 0; i < max_operands; ++i) read(step.operands[i], choice.shape.operand(i));
    if (is_memory(step.result.place)) read(step.result, choice.shape.result());
    step.result.place = choice.shape.result();
    append(step);
  }

  void append(const Step& step) {
    const Operand& result = step.result;
    const bool clobbers = info(step.opcode).has(OpcodeFlags::effect);
    const bool writes = result.place == Place::slot || result.place == Place::both;
    for (Accumulator& held : accumulators_) {
      if (clobbers || (writes && held.slot == result.slot)) held = {};
      // The branch's target may read the slot.
      if (is_branch(result.place)) held.producer = nowhere;
    }
    if (result.place == Place::both) {
      accumulator(result) = {result.slot, static_cast<uint32_t>(output_.size())};
    }
    output_.push_back(step);
  }

  std::vector<Step> output_;
  /// That of v128 stays empty.
  std::array<Accumulator, type_number(ValueType::v128) + 1> accumulators_;
};

}  // namespace

void select_shapes(Routine& routine) { Selection{routine}; }

}  // namespace ferry::interpreter
