// Reads the numbers, names and types of the binary format. Every failure is a LoadError.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/wasm/types.hpp"

namespace ferry {

class ByteReader {
 public:
  /// Positions count from `origin`, the start of the module that `bytes` lies in.
  ByteReader(std::span<const uint8_t> bytes, const uint8_t* origin)
      : origin_(origin), next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool at_end() const { return next_ == end_; }
  uint32_t position() const { return static_cast<uint32_t>(next_ - origin_); }
  std::span<const uint8_t> rest() const { return {next_, end_}; }

  uint8_t peek() const {
    if (at_end()) fail_at_end();
    return *next_;
  }
  uint8_t byte() {
    const uint8_t value = peek();
    ++next_;
    return value;
  }
  uint32_t u32() { return peek() < 0x80 ? *next_++ : static_cast<uint32_t>(leb(32, false)); }
  /// A signed LEB128 number of at most `bits` bits.
  int64_t signed_number(int bits) { return static_cast<int64_t>(leb(bits, true)); }
  /// A little-endian number of `size` bytes, at most 8.
  uint64_t fixed(size_t size);
  std::span<const uint8_t> bytes(size_t size);
  /// A reader for the next `size` bytes, which this one skips.
  ByteReader part(size_t size) { return {bytes(size), origin_}; }

  /// The length of a vector of `what`: at most `limit`, and no more than the bytes that remain.
  uint32_t count(std::string_view what, uint32_t limit = UINT32_MAX);
  std::string_view name();
  ValueType value_type();
  ValueType reference_type();

 private:
  uint64_t leb(int bits, bool is_signed);
  [[noreturn]] void fail_at_end() const;

  const uint8_t* origin_;
  const uint8_t* next_;
  const uint8_t* end_;
};

}  // namespace ferry
