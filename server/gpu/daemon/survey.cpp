#include "server/gpu/daemon/survey.hpp"

#include <fstream>
#include <utility>

#include "common/base/error.hpp"

namespace ferry::opencl {

void Survey::ran(uint32_t loop, size_t processor, const schedule::LoopFacts& facts,
                 const schedule::Timing& timing) {
  last_loop_ = loop;
  const auto [entry, is_first] = loops_.try_emplace(
      loop, schedule::Measurement{.kernel = "survey",
                                  .loop = loop,
                                  .place = static_cast<uint32_t>(processor),
                                  .processor = scheduler_.processors()[processor],
                                  .facts = facts});
  schedule::Measurement& total = entry->second;
  if (!is_first) {
    ++total.passes;
    total.facts.iterations += facts.iterations;
    total.facts.operations += facts.operations;
    total.facts.bytes += facts.bytes;
    total.facts.moved_bytes = std::max(total.facts.moved_bytes, facts.moved_bytes);
  }
  total.run_seconds += timing.run_seconds;
  downloaded(timing.transfer_bytes, timing.transfer_seconds);
}

void Survey::downloaded(double bytes, double seconds) {
  if (const auto entry = loops_.find(last_loop_); entry != loops_.end()) {
    entry->second.transfer_bytes += bytes;
    entry->second.transfer_seconds += seconds;
  }
}

void Survey::end_call() {
  ++calls_;
  std::string lines;
  for (auto& [loop, row] : std::exchange(loops_, {})) {
    for (double* total :
         {&row.facts.iterations, &row.facts.operations, &row.facts.bytes, &row.facts.moved_bytes,
          &row.run_seconds, &row.transfer_seconds, &row.transfer_bytes}) {
      *total /= row.passes;
    }
    std::tie(row.joules, row.energy_measured) = scheduler_.joules(row.place, row.seconds());
    lines += to_csv(row);
  }
  // An empty line ends the call.
  const std::string& path = scheduler_.options().survey;
  if (!(std::ofstream(path, std::ios::app) << lines + "\n" << std::flush)) fail_errno(path);
}

}  // namespace ferry::opencl
