// Training on made-up machines, whose rules are known.

#include "server/calibrate/training.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "common/base/error.hpp"
#include "server/calibrate/boosting.hpp"

namespace ferry::calibrate {
namespace {

using schedule::Objective;

/// The GPU is quick, but pays for every byte.
std::vector<Measurement> made_up(int kernels) {
  std::vector<Measurement> rows;
  for (int kernel = 0; kernel < kernels; ++kernel) {
    for (uint64_t size = 1 << 10; size < 1 << 30; size *= 8) {
      const auto operations = static_cast<double>(size);
      const double bytes = operations / (kernel % 2 == 0 ? 1 + kernel / 20.0 : 500 + kernel);
      Measurement row{.kernel = std::to_string(kernel),
                      .size = size,
                      .processor = {"cpu", false, 1},
                      .facts = {{}, operations, operations, true, bytes, bytes},
                      .run_seconds = 1e-5 + 1e-10 * operations,
                      .joules = 1};
      rows.push_back(row);
      row.place = 1;
      row.processor = {"gpu", true, 1};
      row.run_seconds = 1e-4 + 1e-12 * operations;
      row.transfer_bytes = bytes;
      row.transfer_seconds = 1e-9 * bytes;
      row.joules = 2;
      rows.push_back(row);
    }
  }
  return rows;
}

TEST(Training, LearnsARuleThatSizeAloneCannot) {
  const std::vector<Case> cases = cases_of(made_up(12));
  const Training training = train(cases);
  EXPECT_GT(training.classifier.f1[1].value_or(0), 0.85);
  EXPECT_LT(training.size_threshold.accuracy, training.classifier.accuracy - 0.1);
  EXPECT_EQ(training.majority.f1[1], 0);
  EXPECT_EQ(training.importance.back(), 0);

  const schedule::Model model = schedule::parse_model(to_json(training.model));
  EXPECT_NEAR(model.processors[1].seconds_per_byte, 1e-9, 1e-11);
  for (const Case& each : cases) {
    EXPECT_EQ(model.classify(model.inputs_for(each.facts()), Objective::time),
              each.best(Objective::time));
    EXPECT_EQ(model.classify(model.inputs_for(each.facts()), Objective::energy), 0);
    for (const Measurement& run : each.runs) {
      const double predicted =
          model.processors[run.place].run.seconds(terms_of(run.facts, run.processor));
      EXPECT_NEAR(std::log(predicted / run.run_seconds), 0, 0.1);
    }
  }
}

TEST(Training, TellsThreeProcessorsApart) {
  std::vector<Lesson> lessons;
  for (int i = 0; i < 90; ++i) {
    const int processor = i / 30;
    lessons.push_back({{static_cast<float>(i)}, static_cast<float>(processor)});
  }
  schedule::Model model;
  for (const schedule::Forest& forest : boost(lessons, 3, {2, 20}).forests) {
    model.processors.emplace_back().score[0] = forest;
  }
  for (const float place : {0, 1, 2}) {
    EXPECT_EQ(model.classify({30 * place + 15}, Objective::time), place);
  }
}

TEST(Training, JudgesChoices) {
  std::vector<Case> cases;
  for (const double gpu : {0.5, 0.5, 2.0, 3.0}) {
    cases.push_back({{{.kernel = "", .run_seconds = 1}, {.kernel = "", .run_seconds = gpu}}});
  }
  const Quality quality = judge(cases, std::vector<size_t>{1, 1, 1, 0}, Objective::time);
  EXPECT_EQ(quality.f1, (std::vector<std::optional<double>>{2.0 / 3, 0.8}));
  EXPECT_EQ(quality.accuracy, 0.75);
  EXPECT_EQ(quality.total_ratio, 4.0 / 3);
}

TEST(Training, RefusesTooFewKernelsAndTwoMachines) {
  std::vector<Measurement> rows = made_up(2);
  EXPECT_THROW(train(cases_of(rows)), Error);
  rows.back().processor.name = "another";
  EXPECT_THROW(cases_of(rows), Error);
}

}  // namespace
}  // namespace ferry::calibrate
