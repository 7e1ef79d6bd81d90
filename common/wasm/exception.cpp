// Makes tags and exceptions, and keeps the payloads that are too long for a value.
#include "common/wasm/exception.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <set>
#include <string>

#include "common/base/error.hpp"

namespace ferry {
namespace {

using ExceptionWords = std::array<uint32_t, 1 + inline_payload_words>;

/// The address of a lasting copy, which equal words share.
std::optional<uint64_t> keep_words(std::span<const uint32_t> words) {
  constexpr size_t bytes_of_node = 96;
  static std::mutex mutex;
  // Threads may still throw while the process exits, so this is never destroyed.
  static auto* const kept = new std::set<std::string>;
  static size_t used = 0;

  std::string bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  const std::lock_guard lock(mutex);
  auto found = kept->find(bytes);
  if (found == kept->end()) {
    if (used >= kept_payload_bytes) return std::nullopt;
    used += bytes_of_node + bytes.size();
    found = kept->insert(std::move(bytes)).first;
  }
  return reinterpret_cast<uintptr_t>(found->data());
}

const void* kept_at(uint64_t address) {
  return reinterpret_cast<const void*>(static_cast<uintptr_t>(address));
}

}  // namespace

uint32_t new_tag_id() {
  static std::atomic<uint64_t> last = 0;
  const uint64_t id = ++last;
  if (id > UINT32_MAX) fail("this process has made too many exception tags");
  return static_cast<uint32_t>(id);
}

std::optional<Value> make_exception(uint32_t tag_id, std::span<const uint32_t> payload) {
  if (payload.size() > inline_payload_words) {
    const std::optional<uint64_t> address = keep_words(payload);
    return address ? std::optional(Value{tag_id, *address}) : std::nullopt;
  }
  ExceptionWords words{tag_id};
  std::ranges::copy(payload, words.begin() + 1);
  return std::bit_cast<Value>(words);
}

void read_payload(Value exception, std::span<uint32_t> payload) {
  if (payload.size() > inline_payload_words) {
    std::memcpy(payload.data(), kept_at(exception.high), payload.size_bytes());
  } else {
    const auto words = std::bit_cast<ExceptionWords>(exception);
    std::copy_n(words.begin() + 1, payload.size(), payload.begin());
  }
}

std::optional<uint64_t> box_exception(Value exception) {
  if (tag_id_of(exception) == 0) return 0;
  return keep_words(std::bit_cast<ExceptionWords>(exception));
}

Value unbox_exception(uint64_t element) {
  ExceptionWords words{};
  if (element != 0) std::memcpy(words.data(), kept_at(element), sizeof words);
  return std::bit_cast<Value>(words);
}

}  // namespace ferry
