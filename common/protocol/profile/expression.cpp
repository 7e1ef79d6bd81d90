// Evaluates formulas. NaN stands for "no value", so that it spreads by itself.
#include "common/protocol/profile/expression.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace ferry {
namespace {

constexpr double no_value = std::numeric_limits<double>::quiet_NaN();
constexpr double two_to_the_32 = 4294967296.0;
/// Every whole number below this is a double.
constexpr double exact_limit = 9007199254740992.0;

constexpr OperationInfo operation_table[] = {
    {"constant", 0}, {"argument", 0}, {"argument64", 0}, {"stack_pointer", 0}, {"load8", 1},
    {"load16", 1},   {"load32", 1},   {"unsigned", 1},   {"signed", 1},        {"+", 2},
    {"*", 2},        {"quotient", 2}, {"modulo", 2},     {"min", 2},           {"max", 2},
    {"<", 2},        {"require", 2},
};

bool is_exact(double number) { return std::fabs(number) < exact_limit; }

template <typename Narrow>
double wrap(double number) {
  return is_exact(number) ? static_cast<Narrow>(static_cast<int64_t>(number)) : no_value;
}

template <typename Stored>
double load(const CallState& call, double address) {
  address = wrap<uint32_t>(address);
  std::array<uint8_t, sizeof(Stored)> bytes;
  if (call.reader != nullptr) {
    if (std::isnan(address) || !(*call.reader)(static_cast<uint32_t>(address), bytes))
      return no_value;
    return std::bit_cast<Stored>(bytes);
  }
  if (!(address + sizeof(Stored) <= static_cast<double>(call.memory.size()))) return no_value;
  auto at = static_cast<size_t>(address);
  if (at < call.memory.null_guard) return no_value;
  for (uint8_t& byte : bytes) byte = call.old_byte ? call.old_byte(at++) : call.memory[at++];
  return std::bit_cast<Stored>(bytes);
}

template <typename Number>
double argument(const CallState& call, double index) {
  const auto position = static_cast<size_t>(index);
  if (position >= call.arguments.size()) return no_value;
  return static_cast<double>(call.arguments[position].as<Number>());
}

/// In integers, since a floating-point division can round up to a whole number.
double divide(double dividend, double divisor, bool remainder) {
  if (!is_exact(dividend) || !is_exact(divisor) || std::fabs(divisor) < 1) return no_value;
  const auto left = static_cast<int64_t>(dividend);
  const auto right = static_cast<int64_t>(divisor);
  const int64_t down = left / right - (left % right != 0 && (left < 0) != (right < 0));
  return static_cast<double>(remainder ? left - down * right : down);
}

double choose(double left, double right, double if_less, double otherwise) {
  if (std::isunordered(left, right)) return no_value;
  return left < right ? if_less : otherwise;
}

template <bool exactly>
double run(std::span<const Expression::Step> steps, const CallState& call) {
  std::array<double, Expression::max_depth> below;  // The operands under the topmost.
  double* next = below.data();
  double top = no_value;
  const auto push = [&](double number) {
    *next++ = top;
    top = number;
  };
  for (const Expression::Step& step : steps) {
    switch (step.operation) {
      case Operation::constant:
        push(step.number);
        break;
      case Operation::argument:
        push(argument<int32_t>(call, step.number));
        break;
      case Operation::argument64:
        push(argument<int64_t>(call, step.number));
        break;
      case Operation::stack_pointer:
        push(call.stack_pointer);
        break;
      case Operation::load8:
        top = load<uint8_t>(call, top);
        break;
      case Operation::load16:
        top = load<uint16_t>(call, top);
        break;
      case Operation::load32:
        top = load<int32_t>(call, top);
        break;
      case Operation::as_unsigned:
        top = wrap<uint32_t>(top);
        break;
      case Operation::as_signed:
        top = wrap<int32_t>(top);
        break;
      case Operation::add:
        top += *--next;
        break;
      case Operation::multiply:
        top *= *--next;
        break;
      case Operation::quotient:
      case Operation::modulo:
        top = divide(*--next, top, step.operation == Operation::modulo);
        break;
      case Operation::min:
        --next;
        top = choose(*next, top, *next, top);
        break;
      case Operation::max:
        --next;
        top = choose(*next, top, top, *next);
        break;
      case Operation::less:
        top = choose(*--next, top, 1, 0);
        break;
      case Operation::require:
        top = choose(0, std::fabs(*--next), top, no_value);
        break;
    }
    if (exactly && !(is_exact(top) && top == std::floor(top))) top = no_value;
  }
  return top;
}

}  // namespace

std::span<const OperationInfo> operations() { return operation_table; }

std::optional<Expression> Expression::from_steps(std::vector<Step> steps) {
  if (steps.size() > max_steps) return std::nullopt;
  size_t depth = 0;
  for (const Step& step : steps) {
    const size_t operands = info(step.operation).operands;
    if (depth < operands || !std::isfinite(step.number)) return std::nullopt;
    depth = depth - operands + 1;
    if (depth > max_depth) return std::nullopt;
    const bool names_argument =
        step.operation == Operation::argument || step.operation == Operation::argument64;
    if (names_argument && (step.number < 0 || step.number >= two_to_the_32)) return std::nullopt;
  }
  if (depth != 1) return std::nullopt;
  Expression expression;
  expression.steps_ = std::move(steps);
  return expression;
}

Expression Expression::constant(double number) {
  return from_steps({{Operation::constant, number}}).value_or(Expression());
}

std::optional<double> Expression::as_constant() const {
  if (steps_.size() != 1 || steps_[0].operation != Operation::constant) return std::nullopt;
  return steps_[0].number;
}

std::optional<double> Expression::evaluate(const CallState& call) const {
  const double value = run<false>(steps_, call);
  if (!std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<int64_t> Expression::evaluate_exactly(const CallState& call) const {
  const double value = run<true>(steps_, call);
  if (std::isnan(value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

}  // namespace ferry
