#include "server/schedule/loop_history.hpp"

#include <algorithm>
#include <cmath>

namespace ferry::schedule {
namespace {

constexpr double same_size = 0.05;
/// Runs that differ by less are averaged, and a larger change is followed quickly.
constexpr double noise = 0.25;

auto find_nearest(auto& samples, const Sample& size) {
  return std::ranges::min_element(samples, {},
                                  [&](const Sample& sample) { return sample.distance(size); });
}

}  // namespace

double Sample::distance(const Sample& other) const {
  return std::max(std::abs(std::log(iterations / other.iterations)),
                  std::abs(std::log(operations / other.operations)));
}

void LoopHistory::add(const std::string& processor, const Sample& run, bool hindered) {
  std::vector<Sample>& known = samples[processor];
  const auto nearest = find_nearest(known, run);
  if (nearest == known.end() || nearest->distance(run) > same_size) {
    // A loop whose size keeps changing is warm all the same.
    const bool warm = nearest != known.end() && nearest->distance(run) < 1;
    Sample& fresh = known.size() < max_samples ? known.emplace_back() : *nearest;
    fresh = run;
    fresh.runs = warm ? 2 : 1;
    return;
  }
  const double before = nearest->seconds * run.operations / nearest->operations;
  double seconds = run.seconds;
  if (hindered) {
    seconds = std::min(seconds, before);
  } else if (nearest->runs > 1) {
    // The first run was cold, and is simply replaced. Later, one hiccup must not decide.
    const bool has_changed = std::abs(seconds / before - 1) > noise;
    const uint64_t remembered =
        std::min<uint64_t>(nearest->runs, has_changed ? 3 : LoopHistory::mean_of);
    seconds = before + (std::min(seconds, 2 * before) - before) / static_cast<double>(remembered);
  }
  *nearest = {run.iterations, run.operations, seconds, nearest->runs + 1};
}

std::span<const Sample> LoopHistory::of(const std::string& processor) const {
  const auto found = samples.find(processor);
  return found == samples.end() ? std::span<const Sample>() : found->second;
}

const Sample* LoopHistory::nearest(const std::string& processor, const Sample& size) const {
  const std::span<const Sample> known = of(processor);
  return known.empty() ? nullptr : &*find_nearest(known, size);
}

}  // namespace ferry::schedule
