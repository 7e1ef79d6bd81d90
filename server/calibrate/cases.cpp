// Cases, the baselines, and how choices are judged.
#include <algorithm>
#include <cmath>
#include <map>

#include "common/base/error.hpp"
#include "server/calibrate/training.hpp"

namespace ferry::calibrate {

using schedule::Objective;

double Case::cost(size_t place, Objective objective) const {
  return objective == Objective::time ? runs[place].seconds() : runs[place].joules;
}

size_t Case::best(Objective objective) const {
  size_t best = 0;
  for (size_t place = 1; place < runs.size(); ++place) {
    if (cost(place, objective) < cost(best, objective)) best = place;
  }
  return best;
}

std::vector<Case> cases_of(std::span<const Measurement> measurements) {
  std::map<uint32_t, schedule::Processor> processors;
  std::map<std::tuple<std::string, uint32_t, uint32_t, uint64_t>, std::map<uint32_t, Measurement>>
      groups;
  for (const Measurement& row : measurements) {
    const schedule::Processor& known =
        processors.try_emplace(row.place, row.processor).first->second;
    if (known != row.processor)
      fail("device {} is both {} and {}", row.place, known.name, row.processor.name);
    groups[{row.kernel, row.loop, row.passes, row.size}][row.place] = row;
  }
  std::vector<Case> cases;
  if (processors.size() < 2 || processors.rbegin()->first != processors.size() - 1) return cases;
  for (const auto& [key, rows] : groups) {
    if (rows.size() != processors.size()) continue;
    Case& whole = cases.emplace_back();
    for (const auto& [place, row] : rows) whole.runs.push_back(row);
  }
  return cases;
}

Quality judge(std::span<const Case> cases, std::span<const size_t> choices, Objective objective) {
  const size_t processors = cases.front().runs.size();
  std::vector<double> right(processors);
  std::vector<double> best_or_chosen(processors);
  double chosen_cost = 0;
  double best_cost = 0;
  double logarithms = 0;
  Quality quality;
  const auto count = static_cast<double>(cases.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    const size_t best = cases[i].best(objective);
    ++best_or_chosen[best];
    ++best_or_chosen[choices[i]];
    if (best == choices[i]) {
      ++right[best];
      quality.accuracy += 1 / count;
    }
    chosen_cost += cases[i].cost(choices[i], objective);
    best_cost += cases[i].cost(best, objective);
    logarithms += std::log(cases[i].cost(choices[i], objective) / cases[i].cost(best, objective));
  }
  quality.f1.resize(processors);
  for (size_t place = 0; place < processors; ++place) {
    if (best_or_chosen[place] > 0) quality.f1[place] = 2 * right[place] / best_or_chosen[place];
  }
  quality.total_ratio = chosen_cost / best_cost;
  quality.typical_ratio = std::exp(logarithms / count);
  return quality;
}

namespace {

/// For each processor, how often it is best.
std::vector<int> wins_in(std::span<const Case> cases) {
  std::vector<int> wins(cases.front().runs.size());
  for (const Case& each : cases) ++wins[each.best(Objective::time)];
  return wins;
}

size_t winner(const std::vector<int>& wins) {
  return std::ranges::max_element(wins) - wins.begin();
}

}  // namespace

std::vector<size_t> by_majority(std::span<const Case> lessons, std::span<const Case> tests) {
  return std::vector(tests.size(), winner(wins_in(lessons)));
}

std::vector<size_t> by_size(std::span<const Case> lessons, std::span<const Case> tests) {
  std::vector<std::pair<double, size_t>> ascending;
  for (const Case& each : lessons) {
    ascending.emplace_back(each.facts().operations, each.best(Objective::time));
  }
  std::ranges::sort(ascending);
  std::vector<int> above = wins_in(lessons);
  std::vector<int> below(above.size());
  std::vector<size_t> choices;
  for (int most = -1; const auto& [threshold, best] : ascending) {
    if (const int right = below[winner(below)] + above[winner(above)]; right > most) {
      most = right;
      choices.clear();
      for (const Case& each : tests) {
        choices.push_back(winner(each.facts().operations < threshold ? below : above));
      }
    }
    --above[best];
    ++below[best];
  }
  return choices;
}

}  // namespace ferry::calibrate
