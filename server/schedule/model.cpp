#include "server/schedule/model.hpp"

#include <cmath>

namespace ferry::schedule {

double Forest::operator()(const Inputs& inputs) const {
  double sum = 0;
  for (const Tree& tree : trees) {
    const Node* node = tree.data();
    while (node->input >= 0) {
      node = &tree[inputs[node->input] < node->value ? node->below : node->above];
    }
    sum += node->value;
  }
  return sum;
}

Inputs Model::inputs_for(const LoopFacts& loop, std::span<const Processor> actual) const {
  const auto seconds = [&](size_t place) {
    if (actual.empty())
      return processors[place].total.seconds(terms_of(loop, processors[place].processor));
    const size_t entry = place == threads_processor ? place : entry_for(actual[place]);
    return processors[entry].total.seconds(terms_of(loop, actual[place]));
  };
  double least = INFINITY;
  for (size_t place = 1; place < (actual.empty() ? processors.size() : actual.size()); ++place) {
    least = std::min(least, seconds(place));
  }
  return inputs_of(loop, seconds(threads_processor) / least);
}

size_t Model::classify(const Inputs& inputs, Objective objective) const {
  std::vector<double> scores;
  for (const ProcessorModel& entry : processors) {
    scores.push_back(entry.score[static_cast<size_t>(objective)](inputs));
  }
  return std::ranges::max_element(scores) - scores.begin();
}

size_t Model::entry_for(const Processor& processor) const {
  const auto likeness = [&](const ProcessorModel& entry) {
    return std::pair(entry.processor.name == processor.name,
                     entry.processor.is_gpu == processor.is_gpu);
  };
  const auto best =
      std::ranges::max_element(processors.begin() + 1, processors.end(), {}, likeness);
  // An unknown processor that is made of the server's own cores is most like the threads.
  return processor.is_gpu || !best->processor.is_gpu ? best - processors.begin()
                                                     : threads_processor;
}

std::string Model::hardware() const {
  std::string names;
  for (const ProcessorModel& entry : processors)
    names += (names.empty() ? "" : "; ") + entry.processor.name;
  return names;
}

}  // namespace ferry::schedule
