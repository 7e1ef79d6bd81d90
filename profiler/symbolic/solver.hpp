// Inequalities between polynomials: proofs, and closed bounds.
#pragma once

#include <optional>
#include <vector>

#include "profiler/symbolic/atoms.hpp"

namespace ferry::profiler {

enum class Rigour : uint8_t {
  /// Trusts C's rules and good sense: nothing overflows, sizes are positive, and loops end.
  advice,
  /// Trusts nothing. What it cannot prove becomes a condition that is checked for each call.
  proof,
};

class Solver {
 public:
  Solver(Atoms& table, Rigour rigour) : atoms(table), rigour_(rigour) {}

  bool rigorous() const { return rigour_ == Rigour::proof; }

  /// Whether `value` is surely not negative.
  bool proves(const Polynomial& value, Premises premises);
  bool proves_within(const Polynomial& value, Interval interval, Premises premises);
  /// Whether the analysis may go on as if it were not, which may add a condition.
  bool ensure(const Polynomial& value, Premises premises);
  bool ensure_multiple(const Polynomial& value, double divisor, Premises premises);

  /// Closed polynomials, or nothing.
  std::optional<Polynomial> upper(const Polynomial& value, Premises premises);
  std::optional<Polynomial> lower(const Polynomial& value, Premises premises);
  /// Of one or more closed polynomials.
  Polynomial maximum(const std::vector<Polynomial>& values);
  Polynomial minimum(std::vector<Polynomial> values);

  Atoms& atoms;
  /// Closed. Every result holds for the calls in which none of these is negative.
  std::vector<Polynomial> conditions;
  /// Whether a proof keeps its bounds short, by conditions that calls with tiny sizes may fail.
  bool presumes_sizes = false;

 private:
  std::vector<Limit> limits(AtomId id, bool upwards, Premises premises) const;
  bool follows_directly(const Polynomial& value, Premises premises) const;
  bool search(const Polynomial& value, Premises premises, int& fuel);
  std::optional<bool> is_rising(const Polynomial& factor, Premises premises);
  std::optional<Limit> tightest(AtomId id, bool upwards, Premises premises);
  std::optional<Polynomial> eliminate(const Polynomial& value, Premises premises);
  bool covers(const Polynomial& larger, const Polynomial& smaller);

  Rigour rigour_;
  int depth_ = 0;
};

}  // namespace ferry::profiler
