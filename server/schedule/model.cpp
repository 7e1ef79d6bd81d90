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

Inputs Model::inputs_for(const LoopFacts& loop, std::span<const Device> actual) const {
  const auto seconds = [&](size_t place) {
    if (actual.empty()) return devices[place].total.seconds(terms_of(loop, devices[place].device));
    const size_t entry = place == threads_device ? place : entry_for(actual[place]);
    return devices[entry].total.seconds(terms_of(loop, actual[place]));
  };
  double least = INFINITY;
  for (size_t place = 1; place < (actual.empty() ? devices.size() : actual.size()); ++place) {
    least = std::min(least, seconds(place));
  }
  return inputs_of(loop, seconds(threads_device) / least);
}

size_t Model::classify(const Inputs& inputs, Objective objective) const {
  std::vector<double> scores;
  for (const DeviceModel& entry : devices) {
    scores.push_back(entry.score[static_cast<size_t>(objective)](inputs));
  }
  return std::ranges::max_element(scores) - scores.begin();
}

size_t Model::entry_for(const Device& device) const {
  const auto likeness = [&](const DeviceModel& entry) {
    return std::pair(entry.device.name == device.name, entry.device.is_gpu == device.is_gpu);
  };
  const auto best = std::ranges::max_element(devices.begin() + 1, devices.end(), {}, likeness);
  // An unknown device that is made of the server's own cores is most like the threads.
  return device.is_gpu || !best->device.is_gpu ? best - devices.begin() : threads_device;
}

std::string Model::hardware() const {
  std::string names;
  for (const DeviceModel& entry : devices) names += (names.empty() ? "" : "; ") + entry.device.name;
  return names;
}

}  // namespace ferry::schedule
