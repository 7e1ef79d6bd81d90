// Polynomials over numbered atoms, in a canonical form.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ferry::profiler {

using AtomId = uint16_t;
inline constexpr AtomId no_atom = 0;

/// Sums and products of two whole numbers are not rounded if the result is below this.
inline constexpr double exact_limit = 0x1p52;

struct Term {
  std::array<AtomId, 8> factors{};  ///< Descending, then no_atom.
  double coefficient = 0;

  bool is_constant() const { return factors[0] == no_atom; }
  /// The only factor, or no_atom.
  AtomId single() const { return factors[1] == no_atom ? factors[0] : no_atom; }
  std::span<const AtomId> atoms() const;
  auto operator<=>(const Term&) const = default;
};

class Polynomial {
 public:
  Polynomial() = default;
  Polynomial(double constant);
  static Polynomial of(AtomId atom);
  static Polynomial sum_of(std::vector<Term> terms);

  /// By descending factors, so the constant comes last. None is zero.
  std::span<const Term> terms() const { return terms_; }
  /// False once a coefficient may have been rounded, or there were too many terms or factors.
  bool exact() const { return exact_; }
  /// The highest atom, or no_atom.
  AtomId leading() const { return terms_.empty() ? no_atom : terms_[0].factors[0]; }
  std::optional<double> as_constant() const;
  double constant_part() const;
  Polynomial variable_part() const { return *this - constant_part(); }

  /// This is `rest + atom * factor`, and `rest` lacks the atom.
  struct Split;
  Split split(AtomId atom) const;
  Polynomial substituted(AtomId atom, const Polynomial& value) const;
  /// If `divisor` is a constant or this is a multiple of it, and the coefficients come out whole.
  std::optional<Polynomial> divided_by(const Polynomial& divisor) const;
  /// With each coefficient moved by a multiple of `modulus` into [lowest, lowest + modulus).
  Polynomial reduced(double modulus, double lowest) const;

  friend Polynomial operator+(const Polynomial& left, const Polynomial& right);
  friend Polynomial operator*(const Polynomial& left, const Polynomial& right);
  friend Polynomial operator-(const Polynomial& operand) { return operand * -1; }
  friend Polynomial operator-(const Polynomial& left, const Polynomial& right) {
    return left + -right;
  }
  auto operator<=>(const Polynomial&) const = default;

 private:
  void tidy();

  std::vector<Term> terms_;
  bool exact_ = true;
};

struct Polynomial::Split {
  Polynomial rest;
  Polynomial factor;
};

/// The terms that both have, with the same coefficient.
Polynomial common_terms(const Polynomial& left, const Polynomial& right);

}  // namespace ferry::profiler
