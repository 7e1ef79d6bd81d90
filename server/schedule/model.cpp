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

double DeviceModel::rough_seconds(const LoopFacts& loop, const Device& actual) const {
  const double lanes = std::min(loop.iterations, actual.width());
  return launch_seconds + seconds_per_operation * loop.operations * device.width() / lanes;
}

double DeviceModel::seconds(const LoopFacts& loop, const Device& actual) const {
  return rough_seconds(loop, actual) * std::exp(std::clamp(residual(inputs_of(loop)), -9.0, 9.0));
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
