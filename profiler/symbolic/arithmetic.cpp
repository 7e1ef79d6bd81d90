// WebAssembly's integer operators on polynomials.
#include "profiler/symbolic/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ferry::profiler {
namespace {

constexpr double word_count = 0x1p32;
constexpr size_t max_value_terms = 12;
/// Larger factors, and longer shifts, are those of hashes and not of sizes.
constexpr double max_size_factor = 0x1p22;
constexpr double max_size_divisor = 0x1p15;
constexpr double max_size = 0x1p28;
constexpr int max_exact_bits = 50;
constexpr int max_unrolled_bits = 4;
constexpr double frame_alignment = 16;

std::optional<int64_t> as_integer(const Polynomial& value) {
  const std::optional<double> constant = value.as_constant();
  return constant ? std::optional(static_cast<int64_t>(*constant)) : std::nullopt;
}

bool has_modest_terms(const Polynomial& value) {
  return std::ranges::all_of(value.terms(), [](const Term& term) {
    return std::fabs(term.coefficient) <= (term.is_constant() ? max_size : max_size_factor);
  });
}

double power_of_two(int exponent) { return std::ldexp(1, exponent); }

}  // namespace

Polynomial Arithmetic::normal(const Polynomial& value) {
  if (!value.exact() || value.terms().size() > max_value_terms) return unknown();
  return wide_ ? value : value.reduced(word_count, signed_words.low);
}

Interval Arithmetic::type_range(bool is_signed) const {
  if (!wide_) return is_signed ? signed_words : unsigned_words;
  return {is_signed ? -power_of_two(max_exact_bits) : 0, power_of_two(max_exact_bits)};
}

/// Whether advice may take it that the value does not wrap.
bool Arithmetic::is_trusted(const Polynomial& value) const {
  return !solver_.rigorous() && has_modest_terms(value);
}

std::optional<Polynomial> Arithmetic::number(const Polynomial& value, bool is_signed) {
  const Interval range = type_range(is_signed);
  if (is_trusted(value) && atoms_.range(value).high >= range.low) return value;
  if (solver_.proves_within(value, range, premises_)) return value;
  // A product of arguments is a size, which it is safe to expect in range.
  const bool is_size = solver_.rigorous() && Atoms::is_closed(value) && has_modest_terms(value) &&
                       !value.terms().empty() && value.terms()[0].atoms().size() > 1;
  if (is_size && solver_.ensure(value - range.low, premises_) &&
      solver_.ensure(range.high - value, premises_))
    return value;
  if (!wide_ && !is_signed && solver_.proves_within(value + word_count, range, premises_)) {
    return value + word_count;
  }
  return std::nullopt;
}

Polynomial Arithmetic::word(const Polynomial& value, bool is_signed) {
  Arithmetic narrow(solver_, false, premises_);
  const Polynomial low = narrow.normal(value);
  if (const auto exact = narrow.number(low, is_signed)) return *exact;
  if (Atoms::is_closed(low)) {
    return atoms_.formula(is_signed ? Operation::as_signed : Operation::as_unsigned, {low});
  }
  const Interval range = narrow.type_range(is_signed);
  return atoms_.between(range.low, range.high);
}

/// The number, if it is known not to be negative.
std::optional<Polynomial> Arithmetic::natural(const Polynomial& value, bool is_signed) {
  if (!is_signed && !wide_) return word(value, false);
  std::optional<Polynomial> exact = number(value, is_signed);
  if (exact &&
      (solver_.rigorous() ? solver_.proves(*exact, premises_) : atoms_.range(*exact).high >= 0)) {
    return exact;
  }
  return std::nullopt;
}

Polynomial Arithmetic::low_bits(const Polynomial& value, int count) {
  if (count >= bits()) return value;
  const double modulus = power_of_two(count);
  if (count > max_exact_bits) {
    return number(value, false) ? value : unknown();
  }
  // A mask this wide only clears the sign of a count.
  if (modulus > 0x1p24 && is_trusted(value) && !atoms_.is_wild(value)) return value;
  // So does one that takes the top bit of a `short`, which may have been divided for unrolling.
  const Interval range = atoms_.range(value);
  if (count >= 15 - max_unrolled_bits && count <= 15 && range.high == 2 * modulus - 1 &&
      is_trusted(value) && !atoms_.is_wild(value)) {
    return value;
  }
  if (solver_.proves_within(value, {0, modulus - 1}, premises_)) return value;
  if (!solver_.rigorous() && modulus <= frame_alignment) {
    const AtomId stack = atoms_.formula(Operation::stack_pointer).leading();
    return atoms_.remainder(value.split(stack).rest, modulus);
  }
  return atoms_.remainder(value, modulus);
}

Polynomial Arithmetic::bit_and(const Polynomial& left, const Polynomial& right) {
  const std::optional<int64_t> mask = as_integer(right);
  if (!mask) {
    if (left.as_constant()) return bit_and(right, left);
    const Polynomial& tame = atoms_.is_wild(right) || Atoms::is_closed(left) ? left : right;
    const std::optional<Polynomial> most = natural(tame, false);
    return most && !atoms_.is_wild(*most) ? atoms_.between(0, *most) : unknown();
  }
  if (const auto constant = as_integer(left)) return static_cast<double>(*constant & *mask);
  if (*mask == 0) return 0;
  const auto pattern = static_cast<uint64_t>(*mask);
  const int low = std::countr_zero(pattern);
  const int high = low + std::countr_one(pattern >> low);
  const bool contiguous = high == 64 || pattern >> high == 0;
  if (contiguous) {
    // This rounds a count down for an unrolled loop, often ahead of the test that it is positive.
    const bool rounds_count = low > 0 && low <= max_unrolled_bits && high > 24 && high < 32;
    if (rounds_count && solver_.rigorous() && Atoms::is_closed(left) &&
        solver_.ensure(left, premises_) &&
        solver_.ensure(power_of_two(high) - 1 - left, premises_)) {
      return left - low_bits(left, low);
    }
    const Polynomial kept = low_bits(left, high);
    if (low == 0) return kept;
    // The mask is narrower when the count is a `short`.
    const bool rounds_short =
        low <= max_unrolled_bits && high >= 15 && is_trusted(left) && Atoms::is_closed(left);
    if (kept == left || *mask < 0 || rounds_short) return kept - low_bits(left, low);
  }
  if (*mask < 0) return left - atoms_.between(0, static_cast<double>(~*mask));
  return atoms_.between(0, static_cast<double>(*mask >> low)) * power_of_two(low);
}

/// For `or` and `xor`, which set no bit above those of their operands.
Polynomial Arithmetic::within_bits(const Polynomial& left, const Polynomial& right) {
  const Interval first = atoms_.range(left);
  const Interval second = atoms_.range(right);
  const double most = std::max(first.high, second.high);
  if (first.low < 0 || second.low < 0 || most < 0 || most > signed_words.high) return unknown();
  return atoms_.between(0, power_of_two(std::bit_width(static_cast<uint64_t>(most))) - 1);
}

Polynomial Arithmetic::bit_or(const Polynomial& left, const Polynomial& right) {
  const Interval range = atoms_.range(right);
  const Interval other = atoms_.range(left);
  const auto is_small = [](Interval bits) {
    return bits.low >= 0 && bits.low <= bits.high && bits.high <= max_size_factor;
  };
  if (is_small(other) && (!is_small(range) || other.high < range.high)) return bit_or(right, left);
  if (!is_small(range)) return unknown();
  // Compilers write `or` for an addition that cannot carry.
  const Polynomial low = low_bits(left, std::bit_width(static_cast<uint64_t>(range.high)));
  const std::optional<int64_t> set = as_integer(low);
  if (set == 0) return left + right;
  if (set && as_integer(right)) return left + static_cast<double>(*as_integer(right) & ~*set);
  if (is_small(other)) return within_bits(left, right);
  return left + atoms_.between(0, range.high);
}

Polynomial Arithmetic::shift_right(const Polynomial& value, double divisor, bool is_signed) {
  if (divisor == 1) return value;
  const bool hashes = divisor > max_size_divisor && !solver_.rigorous() && !is_signed && !wide_;
  if (hashes && Atoms::is_closed(value) && !value.as_constant()) {
    return atoms_.quotient(atoms_.formula(Operation::as_unsigned, {value}), divisor);
  }
  if (!atoms_.is_wild(value) && divisor < exact_limit) {
    if (const auto exact = number(value, is_signed)) return atoms_.quotient(*exact, divisor);
    if (!wide_ && Atoms::is_closed(value)) return atoms_.quotient(word(value, is_signed), divisor);
  }
  const double count = std::ceil(power_of_two(bits() - is_signed) / divisor);
  if (count >= exact_limit) return unknown();
  return atoms_.between(is_signed ? -count : 0, count - 1);
}

Polynomial Arithmetic::divide(const Polynomial& left, const Polynomial& right, bool is_signed) {
  const std::optional<Polynomial> dividend = natural(left, is_signed);
  const std::optional<Polynomial> divisor = natural(right, is_signed);
  if (!divisor || *divisor == 0) return unknown();
  if (!dividend && !wide_ && Atoms::is_closed(left) && divisor->as_constant()) {
    // It is rounded towards zero.
    const auto part = [&](const Polynomial& value) {
      return atoms_.quotient(solver_.maximum({value, 0}), divisor->constant_part());
    };
    return part(word(left, true)) - part(-word(left, true));
  }
  if (!dividend) return unknown();
  if (const auto constant = divisor->as_constant()) return atoms_.quotient(*dividend, *constant);
  // A formula without a value would cost the proof, even on a path that is not taken.
  if (solver_.rigorous()) return atoms_.between(0, *dividend);
  if (!Atoms::is_closed(*dividend) || !Atoms::is_closed(*divisor)) return unknown();
  return atoms_.formula(Operation::quotient, {*dividend, *divisor});
}

Polynomial Arithmetic::remainder(const Polynomial& left, const Polynomial& right, bool is_signed) {
  std::optional<Polynomial> divisor = natural(right, is_signed);
  if (!divisor && !wide_ && Atoms::is_closed(right)) {
    const Polynomial either = word(right, true);
    divisor = solver_.maximum({either, -either});
  }
  if (!divisor || *divisor == 0) return unknown();
  const std::optional<Polynomial> dividend = natural(left, is_signed);
  if (dividend && divisor->as_constant()) {
    return atoms_.remainder(*dividend, divisor->constant_part());
  }
  const bool may_be_negative = is_signed && !dividend && solver_.rigorous();
  return atoms_.between(may_be_negative ? 1 - *divisor : 0, *divisor - 1);
}

Polynomial Arithmetic::extend(const Polynomial& value, int from_bits) {
  const Interval range{-power_of_two(from_bits - 1), power_of_two(from_bits - 1) - 1};
  return solver_.proves_within(value, range, premises_) ? value
                                                        : atoms_.between(range.low, range.high);
}

Polynomial Arithmetic::apply(Opcode opcode, const Polynomial& left, const Polynomial& right) {
  using enum Opcode;
  opcode = narrowed(opcode);
  if (opcode >= i32_eqz && opcode <= i32_ge_u) return atoms_.between(0, 1);
  const std::optional<int64_t> constant = as_integer(right);
  const double shifted = power_of_two(static_cast<int>(constant.value_or(0) & (bits() - 1)));
  switch (opcode) {
    case i32_add:
      return normal(left + right);
    case i32_sub:
      return normal(left - right);
    case i32_mul:
      atoms_.spend(left.terms().size() * right.terms().size());
      return normal(left * right);
    case i32_shl:
      return constant ? normal(left * shifted) : unknown();
    case i32_shr_s:
    case i32_shr_u:
      return constant ? normal(shift_right(left, shifted, opcode == i32_shr_s)) : unknown();
    case i32_div_s:
    case i32_div_u:
      return normal(divide(left, right, opcode == i32_div_s));
    case i32_rem_s:
    case i32_rem_u:
      return normal(remainder(left, right, opcode == i32_rem_s));
    case i32_and:
      return normal(bit_and(left, right));
    case i32_or:
      return normal(bit_or(left, right));
    case i32_xor:
      return constant == -1 ? normal(-left - 1) : within_bits(left, right);
    case i32_clz:
    case i32_ctz:
    case i32_popcnt:
      return atoms_.between(0, bits());
    case i32_wrap_i64:
      return normal(left);
    case i64_extend_i32_s:
    case i64_extend32_s:
    case i64_extend_i32_u:
      return word(left, opcode != i64_extend_i32_u);
    case i32_extend8_s:
    case i64_extend8_s:
      return extend(left, 8);
    case i32_extend16_s:
    case i64_extend16_s:
      return extend(left, 16);
    default:
      return unknown();
  }
}

Premises Arithmetic::assume_order(const Comparison<Polynomial>& comparison) {
  const double gap = comparison.relation == Relation::less ? 1 : 0;
  const std::optional<Polynomial> right = number(comparison.right, comparison.is_signed);
  if (!right) return premises_;
  std::optional<Polynomial> left = number(comparison.left, comparison.is_signed);
  // One unsigned comparison checks both ends, if no other number with the same bits can be meant.
  if (!left && !comparison.is_signed && !wide_ &&
      solver_.proves(comparison.left - *right + gap + unsigned_words.high, premises_) &&
      solver_.proves(unsigned_words.high - comparison.left, premises_)) {
    left = comparison.left;
  }
  if (!left) return premises_;
  const Polynomial room = *right - *left - gap;
  if (!solver_.rigorous() && !is_trusted(room)) return premises_;
  return atoms_.with(comparison.is_signed ? premises_ : atoms_.with(premises_, *left), room);
}

Premises Arithmetic::assume(const Comparison<Polynomial>& comparison) {
  if (comparison.relation >= Relation::less) return assume_order(comparison);
  const Polynomial difference = normal(comparison.left - comparison.right);
  if (comparison.relation == Relation::equal) {
    const double most = type_range(false).high;
    if (!is_trusted(difference) && !solver_.proves_within(difference, {-most, most}, premises_)) {
      return premises_;
    }
    return atoms_.with(atoms_.with(premises_, difference), -difference);
  }
  for (const Polynomial& size : {difference, -difference}) {
    if (solver_.proves(size, premises_)) return atoms_.with(premises_, size - 1);
  }
  return premises_;
}

Polynomial Arithmetic::choose(std::vector<Alternative> alternatives,
                              const std::optional<Comparison<Polynomial>>& test) {
  std::optional<Polynomial> typical;
  if (test && test->relation >= Relation::less) {
    const Polynomial& first = alternatives[0].value;
    const Polynomial& second = alternatives[1].value;
    const bool is_min = first == test->left && second == test->right;
    if (is_min || (first == test->right && second == test->left)) {
      const std::optional<Polynomial> left = number(first, test->is_signed);
      const std::optional<Polynomial> right = number(second, test->is_signed);
      if (left && right && Atoms::is_closed(*left) && Atoms::is_closed(*right)) {
        if (solver_.proves(*left - *right, premises_)) return is_min ? second : first;
        if (solver_.proves(*right - *left, premises_)) return is_min ? first : second;
        return normal(atoms_.formula(is_min ? Operation::min : Operation::max, {*left, *right}));
      }
      // As at the edge of a tile or an image, the fixed one is the exception.
      typical = Atoms::is_closed(first) ? second : first;
    }
  }
  if (auto chosen = atoms_.choice(alternatives, typical)) return *std::move(chosen);
  // A pointer that all of them start from is still the pointer.
  Polynomial common = alternatives[0].value;
  for (const Alternative& other : alternatives) common = common_terms(common, other.value);
  return normal(common + unknown());
}

}  // namespace ferry::profiler
