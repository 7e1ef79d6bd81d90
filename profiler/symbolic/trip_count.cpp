// Solves a loop's test for its counter.
#include "profiler/symbolic/trip_count.hpp"

#include <algorithm>
#include <cmath>

namespace ferry::profiler {
namespace {

constexpr double max_overshoot = 0x1p16;

Polynomial counter_up_to(Atoms& atoms, Limit last) {
  const std::optional<double> value = last.value.as_constant();
  const std::optional<double> scale = last.scale.as_constant();
  if (value && scale) last = {std::max(0.0, std::floor(*value / *scale))};
  return atoms.counter(last);
}

/// A distance that closes by equal steps reaches zero, whatever wraps, if it is a multiple of them.
std::optional<Polynomial> until_equal(Solver& solver, const Comparison<Polynomial>& test,
                                      AtomId probe, Premises entry) {
  Arithmetic arithmetic(solver, test.wide, entry);
  const auto [start, factor] = arithmetic.normal(test.left - test.right).split(probe);
  const double step = factor.as_constant().value_or(0);
  if (step == 0 || solver.atoms.varies_since(start, probe)) return std::nullopt;
  Polynomial distance = arithmetic.normal(step > 0 ? -start : start);
  if (const std::optional<double> fixed = distance.as_constant(); fixed && !test.wide) {
    // One that seems just to have passed its end is, in a sane program, never entered.
    const bool is_skipped = !solver.rigorous() && *fixed < 0 && *fixed > -max_overshoot;
    distance = is_skipped ? Polynomial() : arithmetic.word(distance, false);
  }
  const double size = std::fabs(step);
  if (!solver.ensure_multiple(distance, size, entry) ||
      !solver.ensure(distance + (size - 1), entry)) {
    return std::nullopt;
  }
  return counter_up_to(solver.atoms, {distance, size});
}

/// The room between the operands runs out, if neither wraps before then.
std::optional<Polynomial> while_below(Solver& solver, Comparison<Polynomial> test, AtomId probe,
                                      Premises entry) {
  Arithmetic arithmetic(solver, test.wide, entry);
  for (Polynomial* operand : {&test.left, &test.right}) {
    if (operand->as_constant() && !test.wide) *operand = arithmetic.word(*operand, test.is_signed);
  }
  const double gap = test.relation == Relation::less ? 1 : 0;
  const auto [room, factor] = (test.right - test.left - gap).split(probe);
  const Polynomial step = -factor;
  const Polynomial last = room + step;
  if (!last.exact() || solver.atoms.varies_since(room, probe) ||
      solver.atoms.varies_since(step, probe) || !solver.ensure(step - 1, entry)) {
    return std::nullopt;
  }
  if (!solver.rigorous() && !step.terms().empty() && step.terms()[0].coefficient < 0) {
    return std::nullopt;
  }
  const bool is_fixed = last.as_constant() && step.as_constant();
  if (!is_fixed && !solver.ensure(last, entry)) return std::nullopt;
  const Polynomial counter = counter_up_to(solver.atoms, {last, step});
  const Interval range = arithmetic.type_range(test.is_signed);
  const auto fits = [&](const Polynomial& operand) {
    const Polynomial value = operand.substituted(probe, counter);
    return solver.ensure(value - range.low, entry) && solver.ensure(range.high - value, entry);
  };
  return fits(test.left) && fits(test.right) ? std::optional(counter) : std::nullopt;
}

}  // namespace

std::optional<Polynomial> limited_counter(Solver& solver, const Comparison<Polynomial>& test,
                                          AtomId probe, Premises entry) {
  if (test.relation == Relation::equal) return std::nullopt;
  const size_t conditions = solver.conditions.size();
  std::optional<Polynomial> counter = test.relation == Relation::unequal
                                          ? until_equal(solver, test, probe, entry)
                                          : while_below(solver, test, probe, entry);
  if (!counter) solver.conditions.resize(conditions);
  return counter;
}

}  // namespace ferry::profiler
