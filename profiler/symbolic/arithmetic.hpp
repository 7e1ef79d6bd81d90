// WebAssembly's integer operators on polynomials.
//
// A polynomial stands for an i32 or i64 that it equals modulo 2^32 or 2^64. So addition and
// multiplication need no care, and only an operator that looks at a value's size has to know that
// the polynomial lies in the type's range.
#pragma once

#include <optional>

#include "profiler/symbolic/comparison.hpp"
#include "profiler/symbolic/solver.hpp"

namespace ferry::profiler {

class Arithmetic {
 public:
  /// For values of one width, at a point where `premises` hold.
  Arithmetic(Solver& solver, bool wide, Premises premises)
      : solver_(solver), atoms_(solver.atoms), wide_(wide), premises_(premises) {}

  /// With small coefficients; unknown if it is too large to be worth following.
  Polynomial normal(const Polynomial& value);
  /// The width is that of the result. An operator with one operand ignores `right`.
  Polynomial apply(Opcode opcode, const Polynomial& left, const Polynomial& right);
  /// The number itself, and not only one that equals it modulo the width.
  std::optional<Polynomial> number(const Polynomial& value, bool is_signed);
  /// The same for an i32, or else a new atom for that number.
  Polynomial word(const Polynomial& value, bool is_signed);
  /// Where a polynomial must lie to be the number itself.
  Interval type_range(bool is_signed) const;

  Premises assume(const Comparison<Polynomial>& comparison);
  /// One of `alternatives`. Where `test` is given, it holds for the first of two and no other.
  Polynomial choose(std::vector<Alternative> alternatives,
                    const std::optional<Comparison<Polynomial>>& test = std::nullopt);

 private:
  Polynomial unknown() { return atoms_.unknown(wide_); }
  int bits() const { return wide_ ? 64 : 32; }
  bool is_trusted(const Polynomial& value) const;
  Polynomial low_bits(const Polynomial& value, int count);
  Polynomial bit_and(const Polynomial& left, const Polynomial& right);
  Polynomial bit_or(const Polynomial& left, const Polynomial& right);
  Polynomial within_bits(const Polynomial& left, const Polynomial& right);
  Polynomial shift_right(const Polynomial& value, double divisor, bool is_signed);
  Polynomial divide(const Polynomial& left, const Polynomial& right, bool is_signed);
  Polynomial remainder(const Polynomial& left, const Polynomial& right, bool is_signed);
  std::optional<Polynomial> natural(const Polynomial& value, bool is_signed);
  Polynomial extend(const Polynomial& value, int from_bits);
  Premises assume_order(const Comparison<Polynomial>& comparison);

  Solver& solver_;
  Atoms& atoms_;
  bool wide_;
  Premises premises_;
};

}  // namespace ferry::profiler
