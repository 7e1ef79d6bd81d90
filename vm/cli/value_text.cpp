// The arguments and results of --invoke, as text.
#include "vm/cli/value_text.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace ferry::cli {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

template <typename Unsigned>
std::optional<Unsigned> parse_digits(std::string_view text, int base) {
  Unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

template <typename Unsigned>
std::optional<Value> parse_integer(std::string_view text) {
  constexpr Unsigned most_negative = std::numeric_limits<Unsigned>::max() / 2 + 1;
  const bool negative = !take_prefix(text, "+") && take_prefix(text, "-");
  const int base = take_prefix(text, "0x") || take_prefix(text, "0X") ? 16 : 10;
  const auto magnitude = parse_digits<Unsigned>(text, base);
  if (!magnitude || (negative && *magnitude > most_negative)) return std::nullopt;
  return Value::of<Unsigned>(negative ? 0 - *magnitude : *magnitude);
}

template <typename Float>
std::optional<Value> parse_float(const std::string& text, Float (*convert)(const char*, char**)) {
  char* end = nullptr;
  errno = 0;
  const Float number = convert(text.c_str(), &end);
  if (text.empty() || *end != '\0' || (errno == ERANGE && std::isinf(number))) return std::nullopt;
  return Value::of(number);
}

std::optional<Value> parse_vector(std::string_view text) {
  if (!take_prefix(text, "0x")) return std::nullopt;
  const size_t split = text.size() > 16 ? text.size() - 16 : 0;
  const auto low = parse_digits<uint64_t>(text.substr(split), 16);
  const auto high = parse_digits<uint64_t>(split == 0 ? "0" : text.substr(0, split), 16);
  return low && high ? std::optional(Value{*low, *high}) : std::nullopt;
}

}  // namespace

std::optional<Value> parse_value(ValueType type, const std::string& text) {
  switch (type) {
    case ValueType::i32:
      return parse_integer<uint32_t>(text);
    case ValueType::i64:
      return parse_integer<uint64_t>(text);
    case ValueType::f32:
      return parse_float(text, std::strtof);
    case ValueType::f64:
      return parse_float(text, std::strtod);
    case ValueType::v128:
      return parse_vector(text);
    default:
      return text == "null" ? std::optional(Value{}) : std::nullopt;
  }
}

std::string format_value(ValueType type, Value value) {
  switch (type) {
    case ValueType::i32:
      return fmt::format("{}", value.as<int32_t>());
    case ValueType::i64:
      return fmt::format("{}", value.as<int64_t>());
    case ValueType::f32:
      return fmt::format("{}", value.as<float>());
    case ValueType::f64:
      return fmt::format("{}", value.as<double>());
    case ValueType::v128:
      return fmt::format("0x{:016x}{:016x}", value.high, value.low);
    default:
      return std::string(value == Value{} ? "null" : to_string(type));
  }
}

}  // namespace ferry::cli
