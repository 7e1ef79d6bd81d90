#include "server/schedule/features.hpp"

#include <cmath>
#include <numeric>
#include <span>

namespace ferry::schedule {

Inputs inputs_of(const LoopFacts& loop) {
  Inputs inputs{};
  size_t next = 0;
  const auto add = [&](double value) { inputs.at(next++) = static_cast<float>(value); };
  const auto add_shares = [&](std::span<const double> counts) {
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    for (const double count : counts) add(total > 0 ? count / total : 0);
  };
  for (const double size :
       {loop.operations, loop.iterations, loop.operations / loop.iterations, loop.bytes + 1,
        loop.moved_bytes + 1, loop.operations / (loop.moved_bytes + 1),
        loop.operations / (loop.bytes + 1)}) {
    add(std::log2(size));
  }
  add(loop.operations_known ? 1 : 0);
  add(loop.code.loop_depth);
  constexpr auto kinds = static_cast<size_t>(Feature::invariant_accesses);
  add_shares(std::span(loop.code.counts).first(kinds));
  add_shares(std::span(loop.code.counts).subspan(kinds));
  return inputs;
}

}  // namespace ferry::schedule
