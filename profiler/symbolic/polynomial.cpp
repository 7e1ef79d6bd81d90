// Arithmetic on polynomials.
#include "profiler/symbolic/polynomial.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace ferry::profiler {
namespace {

constexpr size_t max_terms = 48;

bool comes_before(const Term& left, const Term& right) { return left.factors > right.factors; }

}  // namespace

std::span<const AtomId> Term::atoms() const {
  return {factors.begin(), std::ranges::find(factors, no_atom)};
}

Polynomial::Polynomial(double constant) : exact_(std::fabs(constant) < exact_limit) {
  if (constant != 0) terms_.push_back({{}, constant});
}

Polynomial Polynomial::of(AtomId atom) { return sum_of({{{atom}, 1}}); }

Polynomial Polynomial::sum_of(std::vector<Term> terms) {
  Polynomial sum;
  sum.terms_ = std::move(terms);
  sum.tidy();
  return sum;
}

void Polynomial::tidy() {
  if (!std::ranges::is_sorted(terms_, comes_before)) std::ranges::sort(terms_, comes_before);
  size_t kept = 0;
  for (const Term& term : terms_) {
    exact_ &= std::fabs(term.coefficient) < exact_limit;
    if (kept > 0 && terms_[kept - 1].factors == term.factors) {
      terms_[kept - 1].coefficient += term.coefficient;
    } else {
      terms_[kept++] = term;
    }
    exact_ &= std::fabs(terms_[kept - 1].coefficient) < exact_limit;
    if (terms_[kept - 1].coefficient == 0) --kept;
  }
  exact_ &= kept <= max_terms;
  terms_.resize(std::min(kept, max_terms));
}

std::optional<double> Polynomial::as_constant() const {
  return exact_ && leading() == no_atom ? std::optional(constant_part()) : std::nullopt;
}

double Polynomial::constant_part() const {
  return !terms_.empty() && terms_.back().is_constant() ? terms_.back().coefficient : 0;
}

Polynomial::Split Polynomial::split(AtomId atom) const {
  Split parts;
  parts.rest.exact_ = parts.factor.exact_ = exact_;
  for (Term term : terms_) {
    const auto found = std::ranges::find(term.factors, atom);
    if (found == term.factors.end()) {
      parts.rest.terms_.push_back(term);
    } else {
      *std::shift_left(found, term.factors.end(), 1) = no_atom;
      parts.factor.terms_.push_back(term);
    }
  }
  parts.factor.tidy();
  return parts;
}

Polynomial Polynomial::substituted(AtomId atom, const Polynomial& value) const {
  const auto [rest, factor] = split(atom);
  return factor.terms_.empty() ? rest : rest + value * factor.substituted(atom, value);
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  if (divisor.terms_.empty() || !exact_) return std::nullopt;
  if (terms_.empty()) return *this;
  const double first = divisor.terms_[0].coefficient;
  Polynomial quotient = divisor.leading() == no_atom ? *this : terms_[0].coefficient;
  for (Term& term : quotient.terms_) {
    if (std::fmod(term.coefficient, first) != 0) return std::nullopt;
    term.coefficient /= first;
  }
  return quotient * divisor == *this ? std::optional(quotient) : std::nullopt;
}

Polynomial Polynomial::reduced(double modulus, double lowest) const {
  Polynomial result = *this;
  for (Term& term : result.terms_) {
    if (term.coefficient >= lowest && term.coefficient < lowest + modulus) continue;
    const double remainder = std::fmod(term.coefficient - lowest, modulus);
    term.coefficient = remainder + (remainder < 0 ? modulus : 0) + lowest;
  }
  result.tidy();
  return result;
}

Polynomial operator+(const Polynomial& left, const Polynomial& right) {
  Polynomial sum;
  sum.exact_ = left.exact_ && right.exact_;
  sum.terms_.resize(left.terms_.size() + right.terms_.size());
  std::ranges::merge(left.terms_, right.terms_, sum.terms_.begin(), comes_before);
  sum.tidy();
  return sum;
}

Polynomial operator*(const Polynomial& left, const Polynomial& right) {
  Polynomial product;
  product.exact_ = left.exact_ && right.exact_;
  product.terms_.reserve(left.terms_.size() * right.terms_.size());
  for (const Term& first : left.terms_) {
    for (const Term& second : right.terms_) {
      Term term{{}, first.coefficient * second.coefficient};
      if (first.atoms().size() + second.atoms().size() > term.factors.size()) {
        product.exact_ = false;
        continue;
      }
      std::ranges::merge(first.atoms(), second.atoms(), term.factors.begin(), std::greater());
      product.terms_.push_back(term);
    }
  }
  product.tidy();
  return product;
}

Polynomial common_terms(const Polynomial& left, const Polynomial& right) {
  std::vector<Term> common;
  for (const Term& term : left.terms()) {
    if (std::ranges::count(right.terms(), term) > 0) common.push_back(term);
  }
  return Polynomial::sum_of(std::move(common));
}

}  // namespace ferry::profiler
