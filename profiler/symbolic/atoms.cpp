// Makes atoms, and turns polynomials into ranges, means and formulas.
#include "profiler/symbolic/atoms.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ferry::profiler {
namespace {

using Kind = Atom::Kind;

constexpr size_t max_premises = 48;
constexpr uint32_t max_paths = 16;
/// A range that is wider says nothing useful about an index or a count.
constexpr double max_tame_span = 0x1p20;
constexpr double min_short_span = 0x1p15;

/// Data that counts something is mostly small, however wide its type.
constexpr double usual_span = 32;

/// Widens an end that may have been rounded.
Interval safe(double low, double high) {
  return {low > -exact_limit ? std::min(low, exact_limit / 2) : -infinity,
          high < exact_limit ? std::max(high, -exact_limit / 2) : infinity};
}

Interval product(Interval left, Interval right) {
  const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
  const auto [low, high] = std::minmax({times(left.low, right.low), times(left.low, right.high),
                                        times(left.high, right.low), times(left.high, right.high)});
  return safe(low, high);
}

template <typename Predicate>
bool any_atom(const Polynomial& value, Predicate predicate) {
  return std::ranges::any_of(value.terms(), [&](const Term& term) {
    return std::ranges::any_of(term.atoms(), predicate);
  });
}

void describe_quotient(Atom& atom, Interval dividend, double divisor) {
  atom.range = {std::floor(dividend.low / divisor), std::floor(dividend.high / divisor)};
  atom.low = {atom.operands[0] - (divisor - 1), divisor};
  atom.high = {atom.operands[0], divisor};
}

}  // namespace

bool Atoms::is_wild(const Polynomial& value) const {
  return any_atom(value, [&](AtomId id) { return id >= first_variable && !(*this)[id].typical; });
}

bool Atoms::varies_since(const Polynomial& value, AtomId first) const {
  std::vector<const Polynomial*> pending{&value};
  const auto varies = [&](AtomId id) {
    if (id < first) return false;
    const Atom& atom = (*this)[id];
    if (atom.kind != Kind::remainder && atom.kind != Kind::quotient) return true;
    pending.push_back(atom.operands.data());
    return false;
  };
  while (!pending.empty()) {
    spend();
    const Polynomial& next = *pending.back();
    pending.pop_back();
    if (any_atom(next, varies)) return true;
  }
  return false;
}

Interval Atoms::range(const Polynomial& value) const {
  if (!value.exact()) return {};
  Interval sum{0, 0};
  for (const Term& term : value.terms()) {
    Interval part{term.coefficient, term.coefficient};
    for (const AtomId id : term.atoms()) part = product(part, (*this)[id].range);
    sum = safe(sum.low + part.low, sum.high + part.high);
  }
  return sum;
}

Polynomial Atoms::add(Atom variable) {
  spend(4);
  if (variables_.size() >= UINT16_MAX - first_variable) throw OverBudget();
  variables_.push_back(std::move(variable));
  return Polynomial::of(static_cast<AtomId>(first_variable + variables_.size() - 1));
}

Polynomial Atoms::intern(Atom atom) {
  spend(4);
  Key key{atom.kind, atom.operation, atom.operands};
  if (const auto found = interned_.find(key); found != interned_.end()) return found->second;
  if (atom.kind != Kind::formula) return interned_[key] = add(std::move(atom));
  if (closed_.size() >= first_variable) throw OverBudget();
  describe_formula(atom);
  closed_.push_back(std::move(atom));
  return interned_[key] = Polynomial::of(static_cast<AtomId>(closed_.size() - 1));
}

void Atoms::describe_formula(Atom& atom) {
  const std::vector<Polynomial>& operands = atom.operands;
  switch (atom.operation) {
    case Operation::argument:
    case Operation::load32:
    case Operation::as_signed:
      atom.range = signed_words;
      break;
    case Operation::stack_pointer:
    case Operation::as_unsigned:
      atom.range = unsigned_words;
      break;
    case Operation::load8:
      atom.range = {0, UINT8_MAX};
      break;
    case Operation::load16:
      atom.range = {0, UINT16_MAX};
      break;
    case Operation::quotient:
      if (const auto divisor = operands[1].as_constant()) {
        describe_quotient(atom, range(operands[0]), *divisor);
      }
      break;
    case Operation::min:
    case Operation::max: {
      const Interval left = range(operands[0]);
      const Interval right = range(operands[1]);
      const bool is_max = atom.operation == Operation::max;
      const auto pick = [&](double a, double b) { return (a > b) == is_max ? a : b; };
      atom.range = {pick(left.low, right.low), pick(left.high, right.high)};
      const Polynomial lead = (operands[0] - operands[1]) * (is_max ? 1 : -1);
      atom.alternatives = {{operands[0], with(Premises::none, lead)},
                           {operands[1], with(Premises::none, -lead)}};
      break;
    }
    default:
      break;
  }
}

Polynomial Atoms::formula(Operation operation, std::vector<Polynomial> operands) {
  Atom atom;
  atom.kind = Kind::formula;
  atom.operation = operation;
  atom.operands = std::move(operands);
  return intern(std::move(atom));
}

Polynomial Atoms::unknown(bool wide, Kind kind, std::vector<Polynomial> operands) {
  Atom atom;
  atom.kind = kind;
  atom.operands = std::move(operands);
  if (!wide) atom.range = signed_words;
  return add(std::move(atom));
}

Polynomial Atoms::between(const Polynomial& low, const Polynomial& high) {
  if (low == high) return low;
  Atom atom;
  atom.range = {range(low).low, range(high).high};
  const Polynomial span = high - low;
  if (span.exact() && span.as_constant().value_or(0) <= max_tame_span) {
    atom.low = {low};
    atom.high = {high};
    if (!is_wild(low) && !is_wild(high)) {
      atom.typical = span.as_constant() > 2 * usual_span ? low + usual_span : (low + high) * 0.5;
    }
  }
  return add(std::move(atom));
}

Polynomial Atoms::counter(const std::optional<Limit>& last) {
  Atom atom;
  atom.kind = Kind::counter;
  atom.range.low = 0;
  atom.low = Limit();
  atom.high = last;
  if (last) {
    const std::optional<double> scale = last->scale.as_constant();
    atom.range.high = std::max(0.0, std::floor(range(last->value).high / scale.value_or(1)));
    if (scale && !is_wild(last->value)) {
      atom.typical = last->value * (0.5 / *scale);
    } else if (is_closed(last->value) && is_closed(last->scale)) {
      atom.typical = formula(Operation::quotient, {last->value, last->scale}) * 0.5;
    }
  }
  return add(std::move(atom));
}

Polynomial Atoms::quotient(const Polynomial& dividend, double divisor) {
  const double constant = dividend.constant_part();
  if (const auto whole = dividend.variable_part().divided_by(divisor)) {
    const double left = Polynomial(constant).reduced(divisor, 0).constant_part();
    return *whole + (constant - left) / divisor;
  }
  if (is_closed(dividend)) return formula(Operation::quotient, {dividend, divisor});
  Atom atom;
  atom.kind = Kind::quotient;
  atom.operands = {dividend, divisor};
  describe_quotient(atom, range(dividend), divisor);
  if (!is_wild(dividend)) atom.typical = dividend * (1 / divisor);
  return intern(std::move(atom));
}

Polynomial Atoms::remainder(const Polynomial& dividend, double divisor) {
  // Equal remainders must be one atom, so that what an unrolled loop leaves over cancels out.
  Polynomial simple = dividend.reduced(divisor, 0);
  const auto inner = [&](const Term& term) {
    const Atom& atom = (*this)[term.single()];
    return atom.kind == Kind::remainder && divisor <= max_tame_span &&
           std::fmod(atom.operands[1].constant_part() * term.coefficient, divisor) == 0;
  };
  for (;;) {
    spend();
    const auto found = std::ranges::find_if(simple.terms(), inner);
    if (found == simple.terms().end()) break;
    const AtomId id = found->single();
    simple = simple.substituted(id, (*this)[id].operands[0]).reduced(divisor, 0);
  }
  if (simple.as_constant()) return simple;
  if (!simple.exact() || divisor > max_tame_span) return between(0, divisor - 1);
  auto common = static_cast<int64_t>(divisor);
  for (const Term& term : simple.terms())
    common = std::gcd(common, static_cast<int64_t>(term.coefficient));
  if (const auto factor = static_cast<double>(common); factor > 1) {
    return remainder(*simple.divided_by(factor), divisor / factor) * factor;
  }
  Atom atom;
  atom.kind = Kind::remainder;
  atom.operands = {simple, divisor};
  atom.range = {0, divisor - 1};
  atom.low = Limit();
  atom.high = {divisor - 1};
  // A wide mask of an input mostly says that it is a `short`, and takes nothing from it.
  atom.typical = divisor >= min_short_span && is_closed(simple)
                     ? simple.reduced(divisor, -divisor / 2)
                     : Polynomial((divisor - 1) / 2);
  return intern(std::move(atom));
}

std::optional<Polynomial> Atoms::choice(std::vector<Alternative> alternatives,
                                        std::optional<Polynomial> typical) {
  const auto is_first = [&](const Alternative& other) {
    return other.value == alternatives[0].value;
  };
  if (std::ranges::all_of(alternatives, is_first)) return alternatives[0].value;
  Atom atom;
  atom.kind = Kind::choice;
  atom.range = {infinity, -infinity};
  atom.paths = 0;
  Polynomial sum;
  bool wild = false;
  for (const Alternative& alternative : alternatives) {
    uint32_t paths = 1;
    any_atom(alternative.value,
             [&](AtomId id) { return (paths *= (*this)[id].paths) > max_paths; });
    atom.paths += paths;
    const Interval part = range(alternative.value);
    atom.range = {std::min(atom.range.low, part.low), std::max(atom.range.high, part.high)};
    sum = sum + alternative.value;
    wild |= is_wild(alternative.value);
  }
  if (atom.paths > max_paths) return std::nullopt;
  if (!wild) atom.typical = typical.value_or(sum * (1 / static_cast<double>(alternatives.size())));
  atom.alternatives = std::move(alternatives);
  return add(std::move(atom));
}

Premises Atoms::with(Premises premises, Polynomial not_negative) {
  spend(2);
  if (!not_negative.exact() || range(not_negative).low >= 0) return premises;
  premises_.push_back({std::move(not_negative), premises});
  return static_cast<Premises>(premises_.size() - 1);
}

std::vector<const Polynomial*> Atoms::list(Premises premises) const {
  std::vector<const Polynomial*> found;
  while (premises != Premises::none && found.size() < max_premises) {
    const Premise& premise = premises_[static_cast<size_t>(premises)];
    found.push_back(&premise.not_negative);
    premises = premise.rest;
  }
  spend(found.size() / 8);
  return found;
}

Premises Atoms::choosing(Premises premises, AtomId atom, const Alternative& alternative) {
  const std::vector<const Polynomial*> known = list(premises);
  for (const Polynomial* premise : known) {
    if (premise->leading() != atom) continue;
    premises = with(premises, premise->substituted(atom, alternative.value));
  }
  for (const Polynomial* premise : list(alternative.premises)) {
    if (std::ranges::find(known, premise) != known.end()) break;
    premises = with(premises, *premise);
  }
  return premises;
}

std::optional<Polynomial> Atoms::mean(Polynomial value) {
  while (value.leading() >= first_variable) {
    const AtomId id = value.leading();
    const Atom& atom = (*this)[id];
    if (!atom.typical) return std::nullopt;
    // The mean of the p-th power of a counter is its last value to that power, over p + 1.
    Polynomial sum;
    Polynomial power = 1;
    for (int degree = 0; !value.terms().empty(); ++degree) {
      spend(value.terms().size());
      auto [rest, factor] = value.split(id);
      const double spread = atom.kind == Kind::counter ? std::ldexp(1, degree) / (degree + 1) : 1;
      sum = sum + rest * power * spread;
      power = power * *atom.typical;
      value = std::move(factor);
    }
    value = std::move(sum);
  }
  // An estimate may be rounded.
  return Polynomial::sum_of({value.terms().begin(), value.terms().end()});
}

bool Atoms::append_steps(const Atom& atom, std::vector<Expression::Step>& steps, int depth) const {
  if (atom.operation < Operation::stack_pointer) {
    steps.push_back({atom.operation, atom.operands[0].constant_part()});
    return true;
  }
  for (const Polynomial& operand : atom.operands) {
    if (!append_steps(operand, steps, depth + 1)) return false;
  }
  steps.push_back({atom.operation});
  return true;
}

bool Atoms::append_steps(const Polynomial& value, std::vector<Expression::Step>& steps,
                         int depth) const {
  if (steps.size() > Expression::max_steps || depth > int{Expression::max_depth}) return false;
  // As people write it: the highest powers first, but what is added before what is subtracted.
  std::vector<Term> terms(value.terms().begin(), value.terms().end());
  std::ranges::sort(terms, {}, [](const Term& term) {
    return std::tuple(term.is_constant(), term.coefficient < 0, -std::ssize(term.atoms()),
                      term.factors);
  });
  if (terms.empty()) terms.emplace_back();
  for (const Term& term : terms) {
    bool started = term.coefficient != 1 || term.is_constant();
    if (started) steps.push_back({Operation::constant, term.coefficient});
    for (auto id = term.atoms().rbegin(); id != term.atoms().rend(); ++id, started = true) {
      if (!append_steps((*this)[*id], steps, depth)) return false;
      if (started) steps.push_back({Operation::multiply});
    }
    if (&term != terms.data()) steps.push_back({Operation::add});
  }
  return true;
}

Expression Atoms::expression(const Polynomial& value) const {
  std::vector<Expression::Step> steps;
  if (value.leading() >= first_variable || !append_steps(value, steps, 0)) return {};
  return Expression::from_steps(std::move(steps)).value_or(Expression());
}

}  // namespace ferry::profiler
