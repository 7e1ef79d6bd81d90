// The value of an exception, which is also that of an exnref. It needs no garbage collection.
//
// A payload is the tag's parameters, packed in order into 32-bit words, each with its low word
// first. One of up to three words lies in the value. A longer one is kept until the process ends,
// once for all exceptions that have it, and the value holds the address of its words:
//
//     low:  | tag's id | word 0 |     high: | word 1 | word 2 |
//     low:  | tag's id | 0      |     high: | address         |
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "common/wasm/types.hpp"

namespace ferry {

inline constexpr size_t inline_payload_words = 3;
/// What all longer payloads of a process may take together.
inline constexpr size_t kept_payload_bytes = 64 << 20;

constexpr uint32_t payload_words(ValueType type) {
  if (type == ValueType::i32 || type == ValueType::f32) return 1;
  return type == ValueType::v128 || type == ValueType::exnref ? 4 : 2;
}
constexpr uint32_t payload_words(std::span<const ValueType> types) {
  uint32_t words = 0;
  for (const ValueType type : types) words += payload_words(type);
  return words;
}

/// An id that no other tag in the process has. It is never zero. Throws Error if none is left.
uint32_t new_tag_id();
/// Zero for a null reference.
constexpr uint32_t tag_id_of(Value exception) { return static_cast<uint32_t>(exception.low); }

/// Nothing stands for Trap::too_many_exceptions. Thread-safe.
std::optional<Value> make_exception(uint32_t tag_id, std::span<const uint32_t> payload);
/// `payload` must have the size that the exception was made with.
void read_payload(Value exception, std::span<uint32_t> payload);

/// A table's element has 64 bits, so it holds an exnref as the address of a kept copy, or zero for
/// null. Nothing stands for Trap::too_many_exceptions.
std::optional<uint64_t> box_exception(Value exception);
Value unbox_exception(uint64_t element);

}  // namespace ferry
