// The functions that AssemblyScript's standard library imports from "env".
#include "vm/wasi/assemblyscript.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cstring>

#include "vm/runtime/thread.hpp"

namespace ferry::wasi {
namespace {

constexpr uint32_t max_message_bytes = 8192;
constexpr uint32_t replacement_character = 0xfffd;

void append_utf8(std::string& text, uint32_t point) {
  constexpr uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  text += static_cast<char>(leads[following] | point >> (6 * following));
  while (following-- > 0) text += static_cast<char>(0x80 | (point >> (6 * following) & 0x3f));
}

std::string to_utf8(std::u16string_view units) {
  const auto half = [&](size_t i) { return i < units.size() ? units[i] & 0xfc00 : 0; };
  std::string text;
  for (size_t i = 0; i < units.size(); ++i) {
    uint32_t point = units[i];
    if (half(i) == 0xd800 && half(i + 1) == 0xdc00) {
      point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ffU));
    } else if ((point & 0xf800) == 0xd800) {
      point = replacement_character;
    }
    append_utf8(text, point);
  }
  return text;
}

/// A string is UTF-16, and its size in bytes comes just before it. Gives "?" for a bad address.
std::string read_string(const Memory& memory, Value address) {
  uint32_t size = 0;
  const uint8_t* header = memory.readable(address.low - sizeof size, sizeof size);
  if (header == nullptr) return "?";
  std::memcpy(&size, header, sizeof size);
  std::u16string units(std::min(size, max_message_bytes) / 2, u'\0');
  const uint8_t* bytes = memory.readable(address.low, units.size() * 2);
  if (bytes == nullptr) return "?";
  std::memcpy(units.data(), bytes, units.size() * 2);
  return printable(to_utf8(units));
}

Trap abort(Thread& thread, std::span<const Value> arguments, std::span<Value>) {
  const std::string message =
      arguments[0].low == 0 ? "" : ": " + read_string(thread.memory(), arguments[0]);
  return thread.fail(fmt::format("abort at {}:{}:{}{}", read_string(thread.memory(), arguments[1]),
                                 arguments[2].low, arguments[3].low, message));
}

Trap seed(Thread&, std::span<const Value>, std::span<Value> results) {
  uint64_t bits = 0;
  if (::getentropy(&bits, sizeof bits) != 0) fail_errno("cannot seed Math.random");
  results[0] = Value::of(static_cast<double>(bits));
  return Trap::none;
}

}  // namespace

std::optional<HostFunction> assemblyscript_function(std::string_view name) {
  if (name == "abort") return HostFunction{{std::vector(4, ValueType::i32), {}}, abort};
  if (name == "seed") return HostFunction{{{}, {ValueType::f64}}, seed};
  return std::nullopt;
}

}  // namespace ferry::wasi
