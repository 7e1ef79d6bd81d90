// Reads the numbers, names and types of the binary format.
#include "common/wasm/byte_reader.hpp"

#include "common/base/text.hpp"
#include "common/wasm/refusal.hpp"

namespace ferry {
namespace {

/// The size of the UTF-8 character that `text` starts with, or 0 if it is malformed.
size_t character_size(std::span<const uint8_t> text) {
  const auto size = static_cast<size_t>(std::countl_one(text[0]));
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t point = text[0] & (0x7fU >> size);
  for (const uint8_t byte : text.subspan(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    point = point << 6 | (byte & 0x3f);
  }
  constexpr uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xd800 && point < 0xe000;
  return point >= smallest[size] && point <= 0x10ffff && !surrogate ? size : 0;
}

}  // namespace

uint64_t ByteReader::leb(int bits, bool is_signed) {
  const uint32_t start = position();
  uint64_t value = 0;
  for (int shift = 0; shift < bits; shift += 7) {
    const uint8_t group = byte();
    value |= uint64_t{group & 0x7fU} << shift;
    if (group & 0x80) continue;
    const bool negative = is_signed && (group & 0x40);
    if (const int used = bits - shift; used < 7) {
      // The last group's spare bits must be zero, or repeat the sign.
      const int kept = is_signed ? used - 1 : used;
      if (group >> kept != (negative ? 0x7f >> kept : 0)) refuse(start, "integer too large");
    }
    if (negative && shift + 7 < 64) value |= UINT64_MAX << (shift + 7);
    return value;
  }
  refuse(start, "integer representation too long");
}

uint64_t ByteReader::fixed(size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) value |= uint64_t{byte()} << (8 * i);
  return value;
}

std::span<const uint8_t> ByteReader::bytes(size_t size) {
  if (size > rest().size()) {
    refuse(position(), "unexpected end: {} bytes should follow, but only {} do", size,
           rest().size());
  }
  next_ += size;
  return {next_ - size, size};
}

uint32_t ByteReader::count(std::string_view what, uint32_t limit) {
  const uint32_t start = position();
  const uint32_t value = u32();
  if (value > rest().size()) {
    refuse(start, "unexpected end: {} {} cannot fit in {} bytes", value, what, rest().size());
  }
  if (value > limit) refuse_over_limit(start, what, limit);
  return value;
}

std::string_view ByteReader::name() {
  const std::span<const uint8_t> text = bytes(u32());
  for (auto left = text; !left.empty();) {
    const size_t size = character_size(left);
    if (size == 0) refuse(position() - left.size(), "malformed UTF-8 encoding");
    left = left.subspan(size);
  }
  return as_text(text);
}

ValueType ByteReader::value_type() {
  const auto type = static_cast<ValueType>(peek());
  const bool is_number = type >= ValueType::v128 && type <= ValueType::i32;
  if (!is_number && !is_reference(type)) refuse_type(position(), peek(), "value type");
  ++next_;
  return type;
}

ValueType ByteReader::reference_type() {
  if (!is_reference(static_cast<ValueType>(peek()))) {
    refuse_type(position(), peek(), "reference type");
  }
  return value_type();
}

void ByteReader::fail_at_end() const { refuse(position(), "unexpected end"); }

}  // namespace ferry
