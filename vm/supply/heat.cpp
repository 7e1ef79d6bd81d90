#include "vm/supply/heat.hpp"

#include <algorithm>
#include <cstring>

namespace ferry {
namespace {

/// A run that spends less than one part in so many in the interpreter is nearly native.
constexpr int nearly_native_parts = 10;
/// Such a run waits only once its kind has lost this much in all.
constexpr std::chrono::seconds nearly_native_loss{2};

}  // namespace

// The record's content is a 32-bit count of milliseconds for each function, and one for the wait.

Heat Heat::decode(const PackCodec& codec, std::string_view note) {
  const std::optional<PackRecord> record = codec.take(note);
  if (!record || record->kind != PackRecord::Kind::heat) return {};
  std::vector<uint32_t> counts(record->functions.size() + 1);
  if (record->content.size() != counts.size() * sizeof(uint32_t)) return {};
  std::memcpy(counts.data(), record->content.data(), record->content.size());
  Heat heat{{}, Duration(counts.back())};
  for (size_t i = 0; i + 1 < counts.size(); ++i) {
    heat.times[record->functions[i]] = Duration(counts[i]);
  }
  return heat;
}

std::string Heat::encode(const PackCodec& codec) const {
  PackRecord record{PackRecord::Kind::heat, {}, {}};
  std::vector<uint32_t> counts;
  const auto add = [&](Duration time) {
    counts.push_back(static_cast<uint32_t>(std::min<int64_t>(time.count(), UINT32_MAX)));
  };
  for (const auto& [function, time] : times) {
    record.functions.push_back(function);
    add(time);
  }
  add(wasted_wait);
  record.content = {reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof(uint32_t)};
  return codec.encode(record);
}

Heat::Duration Heat::total() const {
  Duration sum{};
  for (const auto& [function, time] : times) sum += time;
  return sum;
}

std::vector<uint32_t> Heat::hot_functions() const {
  std::multimap<Duration, uint32_t, std::greater<>> by_time;
  for (const auto& [function, time] : times) {
    if (time.count() > 0) by_time.emplace(time, function);
  }
  std::vector<uint32_t> functions;
  for (const auto& [time, function] : by_time) functions.push_back(function);
  return functions;
}

std::vector<uint32_t> Heat::other_functions() const {
  std::vector<uint32_t> functions;
  for (const auto& [function, time] : times) {
    if (time.count() == 0) functions.push_back(function);
  }
  return functions;
}

Heat::Duration allowed_wait(const Heat& earlier_runs, Heat::Duration interpreted,
                            Heat::Duration elapsed) {
  const Heat::Duration lost = earlier_runs.total();
  if (lost < Heat::worth_compiling) return {};
  if (interpreted * nearly_native_parts < elapsed && lost < nearly_native_loss) return {};
  // Each wait that may be in vain is a third longer than the last, so together they take at most
  // four times what the interpreter has.
  return lost * 3 >= earlier_runs.wasted_wait * 4 ? lost : Heat::Duration{};
}

}  // namespace ferry
