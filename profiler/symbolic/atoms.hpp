// The unknowns of which polynomials are made.
//
// A *closed* atom has one value in a call, and a formula that gives it when the call starts: an
// argument, the stack pointer, a word in memory, or an operation on those. Any other atom is a
// *variable*, known only by its limits: a loop's counter, loaded data, or the choice between paths.
// Variables have higher ids than closed atoms, and an atom is described only by lower ones, so
// replacing the leading atom again and again leaves a closed polynomial, and then a number.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "common/base/budget.hpp"
#include "common/protocol/profile/expression.hpp"
#include "profiler/symbolic/polynomial.hpp"

namespace ferry::profiler {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct Interval {
  double low = -infinity;
  double high = infinity;
};
inline constexpr Interval signed_words{-0x1p31, 0x1p31 - 1};
inline constexpr Interval unsigned_words{0, 0x1p32 - 1};

/// A list of polynomials that are not negative at some point of the program, kept by Atoms.
enum class Premises : uint32_t { none };

/// `scale` times an atom is at least, or at most, `value`. The scale is positive.
struct Limit {
  Polynomial value;
  Polynomial scale = 1;
};

struct Alternative {
  Polynomial value;
  Premises premises = Premises::none;
};

struct Atom {
  enum class Kind : uint8_t {
    formula,     ///< Closed: `operation` on `operands`, or on the argument that the first names.
    data,        ///< Nothing is known but its limits.
    loaded,      ///< The same, and it came from memory at the operand, so it may be a pointer.
    allocation,  ///< The address of new heap memory. The operand is its size.
    counter,     ///< Of a loop's iterations, from 0.
    remainder,   ///< Of the first operand by the second, a constant.
    quotient,    ///< The same, rounded down.
    choice,
  };
  Kind kind = Kind::data;
  Operation operation = Operation::constant;
  std::vector<Polynomial> operands;
  Interval range;
  std::optional<Limit> low;
  std::optional<Limit> high;
  std::vector<Alternative> alternatives;  ///< If there are any, it equals one of them.
  uint32_t paths = 1;                     ///< How many cases a choice comes to in the end.
  /// Of a variable: its mean, for costs. A variable without one is *wild*.
  std::optional<Polynomial> typical;
};

class Atoms {
 public:
  explicit Atoms(Budget& budget) : budget_(budget) {}

  const Atom& operator[](AtomId id) const {
    return id < first_variable ? closed_[id] : variables_[id - first_variable];
  }
  static bool is_closed(const Polynomial& value) {
    return value.exact() && value.leading() < first_variable;
  }
  bool is_wild(const Polynomial& value) const;
  /// Whether it may differ between two iterations of a loop that began with the atom `first`.
  bool varies_since(const Polynomial& value, AtomId first) const;
  Interval range(const Polynomial& value) const;

  /// The operands must be closed. Equal formulas are one atom.
  Polynomial formula(Operation operation, std::vector<Polynomial> operands = {});
  Polynomial add(Atom variable);
  Polynomial unknown(bool wide, Atom::Kind kind = Atom::Kind::data,
                     std::vector<Polynomial> operands = {});
  Polynomial between(const Polynomial& low, const Polynomial& high);
  /// `last` limits the highest count.
  Polynomial counter(const std::optional<Limit>& last);
  /// The divisor is whole and positive, and the quotient rounded down.
  Polynomial quotient(const Polynomial& dividend, double divisor);
  Polynomial remainder(const Polynomial& dividend, double divisor);
  /// Nothing if that would make too many cases.
  std::optional<Polynomial> choice(std::vector<Alternative> alternatives,
                                   std::optional<Polynomial> typical = std::nullopt);

  Premises with(Premises premises, Polynomial not_negative);
  /// The latest first, and only as many as are worth searching.
  std::vector<const Polynomial*> list(Premises premises) const;
  /// What holds where the choice `atom` takes `alternative`.
  Premises choosing(Premises premises, AtomId atom, const Alternative& alternative);

  /// A closed estimate of its mean over all the variables. Nothing if it is wild.
  std::optional<Polynomial> mean(Polynomial value);
  /// Empty unless it is closed and fits.
  Expression expression(const Polynomial& value) const;

  void spend(uint64_t steps = 1) const { budget_.spend(steps); }

 private:
  static constexpr AtomId first_variable = 0x4000;
  struct Premise {
    Polynomial not_negative;
    Premises rest = Premises::none;
  };
  using Key = std::tuple<Atom::Kind, Operation, std::vector<Polynomial>>;

  Polynomial intern(Atom atom);
  void describe_formula(Atom& atom);
  bool append_steps(const Polynomial& value, std::vector<Expression::Step>& steps, int depth) const;
  bool append_steps(const Atom& atom, std::vector<Expression::Step>& steps, int depth) const;

  Budget& budget_;
  std::deque<Atom> closed_{Atom()};
  std::deque<Atom> variables_;
  std::map<Key, Polynomial> interned_;
  std::deque<Premise> premises_{Premise()};
};

}  // namespace ferry::profiler
