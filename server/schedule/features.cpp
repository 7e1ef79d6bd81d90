#include "server/schedule/features.hpp"

#include <cmath>

namespace ferry::schedule {

Inputs inputs_of(const LoopFacts& loop, double gain) {
  Inputs inputs{};
  size_t next = 0;
  const auto add = [&](double value) { inputs.at(next++) = static_cast<float>(value); };
  for (const double size :
       {gain, loop.operations, loop.iterations, loop.operations / loop.iterations, loop.bytes + 1,
        loop.moved_bytes + 1, loop.operations / (loop.moved_bytes + 1),
        loop.operations / (loop.bytes + 1)}) {
    add(std::log2(size));
  }
  add(loop.operations_known ? 1 : 0);
  add(loop.reduces ? 1 : 0);
  add(loop.code.loop_depth);
  for (size_t index = 0; index < std::size(feature_names); ++index) {
    const auto feature = static_cast<Feature>(index);
    if (feature != Feature::all_operations) add(loop.share_of(feature));
  }
  return inputs;
}

}  // namespace ferry::schedule
