// Replaces the leading atom of a polynomial by one of its limits, until none is left.
#include "profiler/symbolic/solver.hpp"

#include <algorithm>
#include <cmath>

namespace ferry::profiler {
namespace {

/// How many replacements one proof may try, and how many one bound may nest.
constexpr int max_tries = 64;
constexpr int max_depth = 40;

/// With every atom a modest size, but for `large`.
double sample(const Polynomial& value, AtomId large) {
  double sum = 0;
  for (const Term& term : value.terms()) {
    double product = term.coefficient;
    for (const AtomId id : term.atoms()) product *= id == large ? 4096 : 8;
    sum += product;
  }
  return sum;
}

bool is_plausibly_positive(const Polynomial& value) {
  for (const Term& term : value.terms()) {
    for (const AtomId id : term.atoms()) {
      if (sample(value, id) < 0) return false;
    }
  }
  return sample(value, no_atom) >= 0;
}

}  // namespace

/// The atom's own limit, then those that the premises give.
std::vector<Limit> Solver::limits(AtomId id, bool upwards, Premises premises) const {
  std::vector<Limit> found;
  if (const auto& own = upwards ? atoms[id].high : atoms[id].low) found.push_back(*own);
  for (const Polynomial* premise : atoms.list(premises)) {
    if (premise->leading() != id) continue;
    atoms.spend();
    const auto [rest, factor] = premise->split(id);
    const std::optional<double> scale = factor.as_constant();
    if (scale && (*scale < 0) == upwards)
      found.push_back({upwards ? rest : -rest, std::fabs(*scale)});
  }
  return found;
}

/// A premise or condition on a product gives no limit for either factor, but may be the very thing.
bool Solver::follows_directly(const Polynomial& value, Premises premises) const {
  const auto implies = [&](const Polynomial& known) {
    if (known.leading() != value.leading()) return false;
    atoms.spend();
    return (value - known).as_constant() >= 0.0;
  };
  atoms.spend(conditions.size() / 8);
  return std::ranges::any_of(conditions, implies) ||
         std::ranges::any_of(atoms.list(premises),
                             [&](const auto* known) { return implies(*known); });
}

bool Solver::search(const Polynomial& value, Premises premises, int& fuel) {
  atoms.spend(1 + value.terms().size());
  const Interval range = atoms.range(value);
  if (range.low >= 0) return true;
  if (range.high < 0 || !value.exact() || --fuel < 0) return false;

  const AtomId id = value.leading();
  if (value.terms()[0].single() == no_atom && follows_directly(value, premises)) return true;
  const Atom& atom = atoms[id];
  if (!atom.alternatives.empty()) {
    return std::ranges::all_of(atom.alternatives, [&](const Alternative& alternative) {
      return search(value.substituted(id, alternative.value),
                    atoms.choosing(premises, id, alternative), fuel);
    });
  }
  const auto [rest, factor] = value.split(id);
  const bool rising = search(factor, premises, fuel);
  if (!rising && !search(-factor, premises, fuel)) return false;
  std::vector<Limit> candidates = limits(id, !rising, premises);
  const double end = rising ? atom.range.low : atom.range.high;
  if (std::isfinite(end)) candidates.push_back({end});
  for (const Limit& limit : candidates) {
    if (const auto share = factor.divided_by(limit.scale)) {
      if (search(rest + *share * limit.value, premises, fuel)) return true;
    } else if (const auto scale = limit.scale.as_constant()) {
      // A whole number above -1 is not negative.
      if (search(rest * *scale + factor * limit.value + (*scale - 1), premises, fuel)) return true;
    }
  }
  return false;
}

bool Solver::proves(const Polynomial& value, Premises premises) {
  int fuel = max_tries;
  return search(value, premises, fuel);
}

bool Solver::proves_within(const Polynomial& value, Interval interval, Premises premises) {
  return proves(value - interval.low, premises) && proves(interval.high - value, premises);
}

bool Solver::ensure(const Polynomial& value, Premises premises) {
  if (!rigorous()) return atoms.range(value).high >= 0;
  if (proves(value, premises)) return true;
  const std::optional<Polynomial> least = lower(value, premises);
  if (!least || proves(-*least - 1, Premises::none)) return false;
  if (!follows_directly(*least, Premises::none)) conditions.push_back(*least);
  return true;
}

bool Solver::ensure_multiple(const Polynomial& value, double divisor, Premises premises) {
  if (!rigorous() || proves(-atoms.remainder(value, divisor), premises)) return true;
  if (!value.exact()) return false;
  if (Atoms::is_closed(value)) {
    return !value.as_constant() &&
           ensure(-atoms.formula(Operation::modulo, {value, divisor}), Premises::none);
  }
  for (const Term& term : value.terms()) {
    const AtomId id = term.single();
    if (atoms[id].kind != Atom::Kind::choice) continue;
    return std::ranges::all_of(atoms[id].alternatives, [&](const Alternative& alternative) {
      return ensure_multiple(value.substituted(id, alternative.value), divisor,
                             atoms.choosing(premises, id, alternative));
    });
  }
  // A loop that has ended has left its counter at one value.
  const AtomId id = value.leading();
  for (const Limit& low : limits(id, false, premises)) {
    for (const Limit& high : limits(id, true, premises)) {
      if (low.scale != 1 || high.scale != 1 || low.value != high.value) continue;
      return ensure_multiple(value.substituted(id, low.value), divisor, premises);
    }
  }
  return false;
}

std::optional<bool> Solver::is_rising(const Polynomial& factor, Premises premises) {
  if (proves(factor, premises)) return true;
  if (proves(-factor, premises)) return false;
  const bool rising = sample(factor, no_atom) >= 0;
  if (!ensure(rising ? factor : -factor, premises)) return std::nullopt;
  return rising;
}

std::optional<Limit> Solver::tightest(AtomId id, bool upwards, Premises premises) {
  std::optional<Limit> best;
  for (Limit& limit : limits(id, upwards, premises)) {
    if (best && !atoms.is_wild(best->value)) {
      const Polynomial gain = best->value * limit.scale - limit.value * best->scale;
      if (atoms.is_wild(limit.value) || atoms.range(upwards ? gain : -gain).low < 0) continue;
    }
    best = std::move(limit);
  }
  return best;
}

std::optional<Polynomial> Solver::eliminate(const Polynomial& value, Premises premises) {
  const AtomId id = value.leading();
  if (const Atom& atom = atoms[id]; !atom.alternatives.empty()) {
    std::vector<Polynomial> bounds;
    for (const Alternative& alternative : atom.alternatives) {
      const std::optional<Polynomial> bound = upper(value.substituted(id, alternative.value),
                                                    atoms.choosing(premises, id, alternative));
      if (!bound) return std::nullopt;
      bounds.push_back(*bound);
    }
    return maximum(bounds);
  }
  const auto [rest, factor] = value.split(id);
  const std::optional<bool> rising = is_rising(factor, premises);
  const std::optional<Limit> limit = rising ? tightest(id, *rising, premises) : std::nullopt;
  if (!limit) return std::nullopt;
  if (const auto share = factor.divided_by(limit->scale)) {
    return upper(rest + *share * limit->value, premises);
  }
  // A lower limit is rounded up, which is the negation of rounding its negation down.
  const double sign = *rising ? 1 : -1;
  const std::optional<Polynomial> scaled = upper(limit->value * sign, premises);
  if (!scaled || !Atoms::is_closed(limit->scale)) return std::nullopt;
  const std::optional<double> scale = limit->scale.as_constant();
  const Polynomial end = scale ? atoms.quotient(*scaled, *scale)
                               : atoms.formula(Operation::quotient, {*scaled, limit->scale});
  return upper(rest + factor * end * sign, premises);
}

std::optional<Polynomial> Solver::upper(const Polynomial& value, Premises premises) {
  atoms.spend(1 + value.terms().size());
  if (Atoms::is_closed(value)) return value;
  if (!value.exact() || depth_ >= max_depth) return std::nullopt;
  ++depth_;
  std::optional<Polynomial> bound = eliminate(value, premises);
  --depth_;
  return bound && bound->exact() ? bound : std::nullopt;
}

std::optional<Polynomial> Solver::lower(const Polynomial& value, Premises premises) {
  const std::optional<Polynomial> negated = upper(-value, premises);
  return negated ? std::optional(-*negated) : std::nullopt;
}

bool Solver::covers(const Polynomial& larger, const Polynomial& smaller) {
  const Polynomial lead = larger - smaller;
  if (proves(lead, Premises::none)) return true;
  return (!rigorous() || presumes_sizes) && is_plausibly_positive(lead) &&
         ensure(lead, Premises::none);
}

Polynomial Solver::maximum(const std::vector<Polynomial>& values) {
  std::vector<Polynomial> rivals;
  for (const Polynomial& value : values) {
    if (std::ranges::any_of(rivals, [&](const auto& rival) { return covers(rival, value); }))
      continue;
    std::erase_if(rivals, [&](const Polynomial& rival) { return covers(value, rival); });
    rivals.push_back(value);
  }
  Polynomial largest = rivals.back();
  for (rivals.pop_back(); !rivals.empty(); rivals.pop_back()) {
    // The pointer that both have stays outside, where it can cancel.
    const Polynomial common = common_terms(largest, rivals.back());
    largest = common + atoms.formula(Operation::max, {rivals.back() - common, largest - common});
  }
  return largest;
}

Polynomial Solver::minimum(std::vector<Polynomial> values) {
  for (Polynomial& value : values) value = -value;
  return -maximum(values);
}

}  // namespace ferry::profiler
