#include "server/calibrate/findings.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>

#include "server/calibrate/survey_runner.hpp"

namespace ferry::calibrate {
namespace {

using schedule::Objective;

std::string describe_cases(std::span<const Case> cases) {
  std::map<std::tuple<std::string, uint32_t, uint32_t>, std::vector<Case>> series;
  std::set<std::string> kernels;
  for (const Case& each : cases) {
    series[{each.kernel(), each.runs[0].loop, each.runs[0].passes}].push_back(each);
    kernels.insert(each.kernel());
  }
  std::set<std::string> crossing;
  size_t close = 0;
  for (const auto& [key, some] : series) {
    const std::optional<double> middle = break_even(some);
    if (!middle) continue;
    crossing.insert(some.front().kernel());
    close += std::ranges::count_if(some, [&](const Case& each) {
      return std::abs(std::log(static_cast<double>(each.runs[0].size) / *middle)) <= std::log(3);
    });
  }
  std::string text = fmt::format(
      "{} samples of {} kernels. {} kernels have a break-even size, and {:.0f}% of the samples are "
      "within a factor of three of one.\n\n| Device | Name | Quickest in | Energy |\n"
      "|---|---|--:|---|\n",
      cases.size(), kernels.size(), crossing.size(),
      100 * static_cast<double>(close) / static_cast<double>(cases.size()));
  for (size_t place = 0; const Measurement& run : cases.back().runs) {
    const auto wins = std::ranges::count(
        cases, place, [](const Case& each) { return each.best(Objective::time); });
    text += fmt::format("| {} | {} | {} | {} |\n", place++, run.processor.name, wins,
                        run.energy_measured ? "measured" : "an estimate");
  }
  return text;
}

std::string quality_table(std::initializer_list<std::pair<std::string_view, Quality>> rows) {
  std::string text = "\n| Choice by |";
  std::string rule = "|---|--:|--:|--:|";
  for (size_t place = 0; place < rows.begin()->second.f1.size(); ++place) {
    text += fmt::format(" F1, device {} |", place);
    rule += "--:|";
  }
  text += " Accuracy | Total cost over perfect | Mean ratio |\n" + rule + "\n";
  for (const auto& [name, quality] : rows) {
    text += fmt::format("| {} |", name);
    for (const std::optional<double> f1 : quality.f1) {
      text += f1 ? fmt::format(" {:.3f} |", *f1) : " - |";
    }
    text += fmt::format(" {:.3f} | {:.3f} | {:.3f} |\n", quality.accuracy, quality.total_ratio,
                        quality.typical_ratio);
  }
  return text;
}

/// For each term of the time models, its mean part in each processor's time.
std::string terms_table(std::span<const Case> cases, const schedule::Model& model) {
  std::vector<schedule::Terms> parts(model.processors.size());
  std::string text = "\n| Part of the expected time |";
  std::string rule = "|---|";
  for (size_t place = 0; place < parts.size(); ++place) {
    const schedule::ProcessorModel& entry = model.processors[place];
    for (const Case& each : cases) {
      const schedule::Terms terms = terms_of(each.facts(), entry.processor);
      for (size_t term = 0; term < terms.size(); ++term) {
        parts[place][term] += entry.total.prices[term] * terms[term] / entry.total.seconds(terms);
      }
    }
    text += fmt::format(" Device {} |", place);
    rule += "--:|";
  }
  text += "\n" + rule;
  for (size_t term = 0; term < schedule::term_names.size(); ++term) {
    text += fmt::format("\n| {} |", schedule::term_names[term]);
    for (const schedule::Terms& part : parts) {
      text += fmt::format(" {:.1f}% |", 100 * part[term] / static_cast<double>(cases.size()));
    }
  }
  return text + "\n";
}

}  // namespace

std::string describe_training(std::span<const Case> cases, const Training& training) {
  std::string text = describe_cases(cases);
  text += fmt::format("\nCross-validated in {} folds, grouped by kernel:\n", fold_count);
  text += quality_table({{"classifier", training.classifier},
                         {"majority class", training.majority},
                         {"threshold on size", training.size_threshold},
                         {"classifier for energy", training.energy_classifier}});
  text += "\nFor a kernel that it has not seen, the model's time is off by a median factor of";
  for (size_t place = 0; const double error : training.time_error) {
    text += fmt::format("{} {:.2f} on device {}", place == 0 ? "" : ",", error, place);
    ++place;
  }
  text += fmt::format(". The classifier has {}.\n\n| Feature | Importance |\n|---|--:|\n",
                      training.settings);
  std::multimap<double, std::string_view, std::greater<>> ranked;
  for (size_t input = 0; const double share : training.importance) {
    ranked.emplace(share, schedule::input_names[input++]);
  }
  for (const auto& [share, name] : ranked) {
    text += fmt::format("| {} | {} |\n", name,
                        share > 0 ? fmt::format("{:.1f}%", 100 * share) : "dropped");
  }
  return text + terms_table(cases, training.model);
}

std::string describe_test(std::span<const Case> lessons, const schedule::Model& model,
                          std::span<const Case> tests) {
  std::vector<size_t> choices;
  for (const Case& each : tests) {
    choices.push_back(model.classify(model.inputs_for(each.facts()), Objective::time));
  }
  return describe_cases(tests) +
         quality_table(
             {{"classifier", judge(tests, choices, Objective::time)},
              {"majority class", judge(tests, by_majority(lessons, tests), Objective::time)},
              {"threshold on size", judge(tests, by_size(lessons, tests), Objective::time)}});
}

}  // namespace ferry::calibrate
