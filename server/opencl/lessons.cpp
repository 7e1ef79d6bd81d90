#include "server/opencl/lessons.hpp"

#include <algorithm>
#include <bit>

#include "server/opencl/channel.hpp"

namespace ferry::opencl {
namespace {

constexpr size_t max_footprints = 8;

uint32_t magnitude(uint64_t iterations) { return std::bit_width(iterations); }

void encode(const TimeEstimate& estimate, Estimate& message) {
  message.set_seconds(estimate.seconds);
  message.set_samples(estimate.samples);
}

TimeEstimate decode(const Estimate& message) { return {message.seconds(), message.samples()}; }

}  // namespace

LoopLessons::LoopLessons(const std::string& bytes) {
  Lessons message;
  if (!message.ParseFromString(bytes)) return;
  for (const Timings& entry : message.timings()) {
    timings_[entry.magnitude()] = {decode(entry.threads()), decode(entry.device())};
  }
  for (const Footprint& entry : message.footprints()) {
    const PageSet read = decode(entry.read());
    known_.push_back({{entry.pointers().begin(), entry.pointers().end()},
                      {read, decode(entry.written()) & read}});
  }
}

std::string LoopLessons::serialize() const {
  Lessons message;
  for (const auto& [bits, timings] : timings_) {
    Timings& entry = *message.add_timings();
    entry.set_magnitude(bits);
    encode(timings.threads, *entry.mutable_threads());
    encode(timings.device, *entry.mutable_device());
  }
  for (const Known& known : known_) {
    Footprint& entry = *message.add_footprints();
    entry.mutable_pointers()->insert(known.pointers.begin(), known.pointers.end());
    encode(known.pages.read, *entry.mutable_read());
    encode(known.pages.written, *entry.mutable_written());
  }
  return message.SerializeAsString();
}

LoopTimings LoopLessons::timings(uint64_t iterations) const {
  const auto entry = timings_.find(magnitude(iterations));
  return entry == timings_.end() ? LoopTimings{} : entry->second;
}

void LoopLessons::add(TimeEstimate& estimate, double sample) {
  estimate.add(sample);
  has_news_ |= std::has_single_bit(estimate.samples);
}

void LoopLessons::ran_on_threads(uint64_t iterations, double seconds) {
  add(timings_[magnitude(iterations)].threads, seconds / static_cast<double>(iterations));
}

void LoopLessons::ran_on_device(uint64_t iterations, double seconds) {
  add(timings_[magnitude(iterations)].device, seconds / static_cast<double>(iterations));
}

bool LoopLessons::Known::matches(std::span<const uint32_t> context) const {
  return std::ranges::all_of(pointers, [&](const auto& pointer) {
    return pointer.first < context.size() && context[pointer.first] == pointer.second;
  });
}

LoopPages LoopLessons::pages(std::span<const uint32_t> context) const {
  const auto known =
      std::ranges::find_if(known_, [&](const Known& entry) { return entry.matches(context); });
  return known == known_.end() ? LoopPages{} : known->pages;
}

void LoopLessons::needed(std::span<const uint32_t> context, const LoopPages& pages) {
  if (pages == this->pages(context)) return;
  Known known{{}, pages};
  // A loop may skip the start of an array.
  const PageSet nearby = pages.read.widened(4);
  for (uint32_t place = 0; place < context.size(); ++place) {
    if (nearby.contains(context[place] / loop_page_size)) known.pointers[place] = context[place];
  }
  std::erase_if(known_, [&](const Known& entry) { return entry.matches(context); });
  known_.push_front(std::move(known));
  known_.resize(std::min(known_.size(), max_footprints));
  has_news_ = true;
}

}  // namespace ferry::opencl
