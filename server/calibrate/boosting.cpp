#include "server/calibrate/boosting.hpp"

#include <xgboost/c_api.h>

#include <cmath>
#include <cstdio>
#include <memory>
#include <sstream>

#include "common/base/error.hpp"

namespace ferry::calibrate {
namespace {

using Handle = std::unique_ptr<void, int (*)(void*)>;

void check(int status) {
  if (status != 0) fail("XGBoost: {}", ::XGBGetLastError());
}

Handle matrix_of(std::span<const Lesson> lessons) {
  std::vector<float> inputs;
  std::vector<float> answers;
  std::vector<float> weights;
  for (const Lesson& lesson : lessons) {
    inputs.insert(inputs.end(), lesson.inputs.begin(), lesson.inputs.end());
    answers.push_back(lesson.answer);
    weights.push_back(lesson.weight);
  }
  void* raw = nullptr;
  check(::XGDMatrixCreateFromMat_omp(inputs.data(), lessons.size(), schedule::input_names.size(),
                                     NAN, &raw, 1));
  Handle matrix(raw, ::XGDMatrixFree);
  check(::XGDMatrixSetFloatInfo(raw, "label", answers.data(), answers.size()));
  check(::XGDMatrixSetFloatInfo(raw, "weight", weights.data(), weights.size()));
  return matrix;
}

/// From lines such as "0:[f3<1.5] yes=1,no=2,missing=1,gain=8,cover=9" and "1:leaf=0.2,cover=4",
/// in which parents come first.
schedule::Forest::Tree read_tree(const char* dump, std::vector<double>& gains) {
  schedule::Forest::Tree tree;
  std::vector<uint32_t> places;
  std::istringstream lines(dump);
  for (std::string line; std::getline(lines, line);) {
    schedule::Forest::Node node;
    uint32_t id = 0;
    double gain = 0;
    if (std::sscanf(line.c_str(), "%u:[f%d<%f] yes=%u,no=%u,missing=%*u,gain=%lf", &id, &node.input,
                    &node.value, &node.below, &node.above, &gain) == 6) {
      gains.at(node.input) += gain;
    } else if (std::sscanf(line.c_str(), "%u:leaf=%f", &id, &node.value) != 2) {
      fail("XGBoost described a tree in an unknown way: {}", line);
    }
    places.resize(std::max<size_t>(places.size(), id + 1));
    places[id] = tree.size();
    tree.push_back(node);
  }
  for (schedule::Forest::Node& node : tree) {
    if (node.input < 0) continue;
    node.below = places.at(node.below);
    node.above = places.at(node.above);
  }
  return tree;
}

}  // namespace

Boosted boost(std::span<const Lesson> lessons, size_t classes, const BoostSettings& settings) {
  const Handle matrix = matrix_of(lessons);
  void* data = matrix.get();
  void* raw = nullptr;
  check(::XGBoosterCreate(&data, 1, &raw));
  const Handle booster(raw, ::XGBoosterFree);
  const auto set = [&](const char* name, const auto& value) {
    check(::XGBoosterSetParam(raw, name, fmt::format("{}", value).c_str()));
  };
  // The trees' sum starts from zero. Two classes need only the second one's score.
  set("objective", classes == 2 ? "binary:logistic" : "multi:softprob");
  set("base_score", 0.5);
  if (classes > 2) set("num_class", classes);
  // An expected gain, more work, more iterations and less to move never speak against a GPU.
  if (classes == 2) set("monotone_constraints", "(1,1,1,0,0,-1,1,1)");
  set("max_depth", settings.depth);
  set("colsample_bytree", settings.input_share);
  set("subsample", 0.8);
  set("eta", 0.12);
  set("tree_method", "exact");
  set("nthread", 1);
  set("seed", 1);
  set("seed_per_iteration", 1);
  for (int round = 0; round < settings.rounds; ++round) {
    check(::XGBoosterUpdateOneIter(raw, round, data));
  }

  bst_ulong count = 0;
  const char** dumps = nullptr;
  check(::XGBoosterDumpModelEx(raw, "", 1, "text", &count, &dumps));
  Boosted boosted{std::vector<schedule::Forest>(classes),
                  std::vector<double>(schedule::input_names.size())};
  for (size_t tree = 0; tree < count; ++tree) {
    const size_t owner = classes == 2 ? 1 : tree % boosted.forests.size();
    boosted.forests[owner].trees.push_back(read_tree(dumps[tree], boosted.gain));
  }
  return boosted;
}

}  // namespace ferry::calibrate
