#include "common/protocol/patch.hpp"

#include <utility>

#include "common/base/error.hpp"

namespace ferry {
namespace {

enum class Word : uint8_t { same, zero, data };

uint64_t load(const uint8_t* bytes, size_t available) {
  uint64_t word = 0;
  if (available >= 8) {
    std::memcpy(&word, bytes, 8);
  } else {
    std::memcpy(&word, bytes, available);
  }
  return word;
}

char* put_varint(char* to, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<char>(number | 0x80);
  *to++ = static_cast<char>(number);
  return to;
}

}  // namespace

void PatchWriter::copy(ByteSpan where, const uint8_t* bytes) {
  if (!where.empty()) record(where.from, where.size(), bytes);
}

void PatchWriter::changes(ByteSpan where, const uint8_t* now, const uint8_t* before) {
  const size_t size = where.size();
  const auto kind_at = [&](size_t at) {
    const uint64_t word = load(now + at, size - at);
    if (before != nullptr && word == load(before + at, size - at)) return Word::same;
    return word == 0 ? Word::zero : Word::data;
  };
  if (before != nullptr && std::memcmp(now, before, size) == 0) return;
  for (size_t at = 0; at < size;) {
    const Word kind = kind_at(at);
    size_t first = at;
    do {
      at += 8;
    } while (at < size && kind_at(at) == kind);
    if (kind == Word::same) continue;
    size_t end = std::min(at, size);
    if (before != nullptr) {
      while (now[first] == before[first]) ++first;
      while (now[end - 1] == before[end - 1]) --end;
    }
    record(where.from + first, end - first, kind == Word::zero ? nullptr : now + first);
  }
}

std::string PatchWriter::take() {
  end_ = 0;
  return std::exchange(patch_, {});
}

void PatchWriter::record(uint64_t address, size_t length, const uint8_t* bytes) {
  char header[20];
  char* end = put_varint(header, address - end_);
  end = put_varint(end, uint64_t{length} * 2 + (bytes == nullptr ? 1 : 0));
  patch_.append(header, end - header);
  if (bytes != nullptr) patch_.append(reinterpret_cast<const char*>(bytes), length);
  end_ = address + length;
}

bool PatchReader::next(PatchRecord& record) {
  if (rest_.empty()) return false;
  const uint64_t from = end_ + varint();
  const uint64_t tag = varint();
  end_ = from + tag / 2;
  if (end_ > memory_size_ || end_ == from) fail("a patch does not fit the memory");
  record = {{from, end_}, nullptr};
  if (tag % 2 == 0) {
    if (tag / 2 > rest_.size()) fail("a patch is cut short");
    record.bytes = reinterpret_cast<const uint8_t*>(rest_.data());
    rest_.remove_prefix(record.where.size());
  }
  return true;
}

uint64_t PatchReader::varint() {
  uint64_t number = 0;
  for (int shift = 0; shift < 35 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  fail("a patch is cut short");
}

}  // namespace ferry
