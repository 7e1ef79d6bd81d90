#include "server/calibrate/training.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <map>
#include <numeric>

#include "common/base/error.hpp"
#include "server/calibrate/boosting.hpp"

namespace ferry::calibrate {
namespace {

using schedule::input_names;
using schedule::Objective;
using Cases = std::span<const Case>;
using Choices = std::vector<size_t>;

constexpr double max_correlation = 0.97;
constexpr double min_importance = 0.004;
constexpr BoostSettings candidates[] = {{2, 25, 1}, {2, 60, 0.6}, {3, 40, 0.6}, {4, 80, 0.6}};
constexpr size_t inner_fold_count = 4;

size_t processor_count(Cases cases) { return cases.front().runs.size(); }

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size() - 1))];
}

/// Calls `predict(lessons, tests)` for each fold, and gathers its answers in the order of `cases`.
/// All the cases of a kernel are in one fold.
template <typename Predict>
auto cross_validate(Cases cases, size_t folds, std::launch policy, Predict predict) {
  using Answers = std::invoke_result_t<Predict, Cases, Cases>;
  std::map<std::string, size_t> fold_of;
  for (const Case& each : cases) fold_of.try_emplace(each.kernel(), fold_of.size() % folds);
  std::vector<std::future<Answers>> work;
  for (size_t fold = 0; fold < folds; ++fold) {
    work.push_back(std::async(policy, [&, fold] {
      std::vector<Case> lessons;
      std::vector<Case> tests;
      for (const Case& each : cases) {
        (fold_of.at(each.kernel()) == fold ? tests : lessons).push_back(each);
      }
      return predict(lessons, tests);
    }));
  }
  Answers answers(cases.size());
  for (size_t fold = 0; fold < folds; ++fold) {
    const Answers found = work[fold].get();
    for (size_t i = 0, next = 0; i < cases.size(); ++i) {
      if (fold_of.at(cases[i].kernel()) == fold) answers[i] = found[next++];
    }
  }
  return answers;
}

schedule::ProcessorModel fit_times(Cases cases, size_t place) {
  const schedule::Processor& processor = cases.front().runs[place].processor;
  std::vector<schedule::TimedRun> runs;
  std::vector<schedule::TimedRun> totals;
  double moving = 1e-9;
  double moved = 10;
  for (const Case& each : cases) {
    const Measurement& run = each.runs[place];
    runs.push_back({terms_of(each.facts(), processor), run.run_seconds});
    totals.push_back({runs.back().terms, run.seconds()});
    moving += run.transfer_seconds;
    moved += run.transfer_bytes;
  }
  return {processor, fit_time_model(runs), fit_time_model(totals), moving / moved};
}

/// A model without trees.
schedule::Model fit_times(Cases cases) {
  schedule::Model model;
  for (size_t place = 0; place < processor_count(cases); ++place) {
    model.processors.push_back(fit_times(cases, place));
  }
  return model;
}

/// What is learned about a classifier before it is trained.
struct Recipe {
  schedule::Model times;
  Objective objective = Objective::time;
  std::array<bool, input_names.size()> dropped{};
  BoostSettings settings = candidates[0];
};

std::vector<Lesson> lessons_of(Cases cases, const Recipe& recipe) {
  std::vector<Lesson> lessons;
  for (const Case& each : cases) {
    std::vector<double> costs;
    for (size_t place = 0; place < each.runs.size(); ++place) {
      costs.push_back(each.cost(place, recipe.objective));
    }
    std::ranges::sort(costs);
    // A near tie teaches little, and may be noise.
    const double weight = 0.25 + std::min(std::log(costs[1] / costs[0]), 1.5);
    Lesson& lesson = lessons.emplace_back(Lesson{recipe.times.inputs_for(each.facts()),
                                                 static_cast<float>(each.best(recipe.objective)),
                                                 static_cast<float>(weight)});
    for (size_t input = 0; input < input_names.size(); ++input) {
      if (recipe.dropped[input]) lesson.inputs[input] = 0;
    }
  }
  return lessons;
}

Boosted fit_classifier(Cases cases, const Recipe& recipe) {
  return boost(lessons_of(cases, recipe), processor_count(cases), recipe.settings);
}

void plant(Boosted boosted, Objective objective, schedule::Model& model) {
  for (size_t place = 0; place < model.processors.size(); ++place) {
    model.processors[place].score[static_cast<size_t>(objective)] =
        std::move(boosted.forests[place]);
  }
}

Choices classify(Cases lessons, Cases tests, const Recipe& recipe) {
  schedule::Model model = recipe.times;
  plant(fit_classifier(lessons, recipe), recipe.objective, model);
  Choices choices;
  for (const Case& each : tests) {
    choices.push_back(model.classify(model.inputs_for(each.facts()), recipe.objective));
  }
  return choices;
}

double correlation(std::span<const Lesson> lessons, size_t first, size_t second) {
  double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
  for (const Lesson& lesson : lessons) {
    const double a = lesson.inputs[first];
    const double b = lesson.inputs[second];
    x += a, y += b, xx += a * a, yy += b * b, xy += a * b;
  }
  const auto n = static_cast<double>(lessons.size());
  return (n * xy - x * y) / std::sqrt((n * xx - x * x) * (n * yy - y * y) + 1e-12);
}

std::vector<double> shares_of(std::vector<double> gains) {
  const double total = std::accumulate(gains.begin(), gains.end(), 1e-12);
  for (double& gain : gains) gain /= total;
  return gains;
}

/// Drops the inputs that matter little or repeat a better one, and then searches the settings.
Recipe tune(Cases cases, const schedule::Model& times, Objective objective) {
  Recipe recipe{times, objective, {}, candidates[1]};
  const std::vector<Lesson> lessons = lessons_of(cases, recipe);
  const std::vector<double> importance = shares_of(fit_classifier(cases, recipe).gain);
  for (size_t input = 0; input < input_names.size(); ++input) {
    recipe.dropped[input] = importance[input] < min_importance;
    for (size_t other = 0; other < input_names.size(); ++other) {
      recipe.dropped[input] |= importance[other] > importance[input] &&
                               std::abs(correlation(lessons, input, other)) > max_correlation;
    }
  }

  Recipe best = recipe;
  double least = INFINITY;
  for (const BoostSettings& settings : candidates) {
    recipe.settings = settings;
    const Choices choices =
        cross_validate(cases, inner_fold_count, std::launch::deferred,
                       [&](Cases some, Cases others) { return classify(some, others, recipe); });
    if (const double ratio = judge(cases, choices, objective).typical_ratio; ratio < least) {
      least = ratio;
      best = recipe;
    }
  }
  return best;
}

double time_error(Cases cases, size_t place) {
  return quantile(cross_validate(cases, fold_count, std::launch::async,
                                 [&](Cases lessons, Cases tests) {
                                   const schedule::ProcessorModel model = fit_times(lessons, place);
                                   std::vector<double> errors;
                                   for (const Case& each : tests) {
                                     const double ratio =
                                         each.runs[place].run_seconds /
                                         model.run.seconds(terms_of(each.facts(), model.processor));
                                     errors.push_back(std::max(ratio, 1 / ratio));
                                   }
                                   return errors;
                                 }),
                  0.5);
}

}  // namespace

Training train(Cases cases) {
  std::map<std::string, int> kernels;
  for (const Case& each : cases) ++kernels[each.kernel()];
  if (kernels.size() < fold_count) {
    fail("training needs {} kernels that ran on every device, and there are {}", fold_count,
         kernels.size());
  }
  const auto validate = [&](Objective objective, auto predict) {
    return judge(cases, cross_validate(cases, fold_count, std::launch::async, predict), objective);
  };
  Training training;
  const schedule::Model times = fit_times(cases);
  training.model = times;
  for (size_t place = 0; place < processor_count(cases); ++place) {
    training.time_error.push_back(time_error(cases, place));
  }
  for (const Objective objective : {Objective::energy, Objective::time}) {
    (objective == Objective::time ? training.classifier : training.energy_classifier) =
        validate(objective, [&](Cases lessons, Cases tests) {
          return classify(lessons, tests, tune(lessons, fit_times(lessons), objective));
        });
    const Recipe recipe = tune(cases, times, objective);
    const Boosted boosted = fit_classifier(cases, recipe);
    plant(boosted, objective, training.model);
    training.importance = shares_of(boosted.gain);
    training.settings =
        fmt::format("{} trees of depth {}", recipe.settings.rounds, recipe.settings.depth);
  }
  training.majority = validate(Objective::time, by_majority);
  training.size_threshold = validate(Objective::time, by_size);
  return training;
}

}  // namespace ferry::calibrate
