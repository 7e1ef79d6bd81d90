#include "server/cluster/estimator.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "common/base/cpu_time.hpp"

namespace ferry::cluster {
namespace {

constexpr double min_work = 1e-5;
/// Of a bytecode operation once it is native code.
constexpr double usual_work_per_operation = 0.2e-9;

double counted(double operations) { return bounded(operations, 1, 1e18); }

}  // namespace

uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

CodeId code_id(std::string_view module_digest, uint32_t function) {
  const uint64_t hash = stable_hash(std::to_string(function).append(module_digest));
  return static_cast<CodeId>(hash >> 32) | 1;
}

Job Estimator::estimate(CodeId code, double operations) const {
  Job job{.code = code};
  if (const Function* known = functions_.find(code)) {
    job.work = known->work_per_operation * counted(operations);
    job.parallel = known->parallel;
  } else {
    job.work = std::max(usual_work_per_operation * counted(operations), typical_work_);
  }
  job.work = bounded(job.work, min_work, max_work);
  return job;
}

void Estimator::learn(CodeId code, double operations, double work, bool parallel) {
  work = bounded(work, min_work, max_work);
  typical_work_ += (work - typical_work_) / 8;
  double per_operation = work / counted(operations);
  if (const Function* known = functions_.find(code)) {
    per_operation = (per_operation + known->work_per_operation) / 2;
  }
  functions_.use(code) = {per_operation, parallel};
}

std::vector<CodeId> Estimator::recent(size_t count) const {
  std::vector<CodeId> code;
  for (const auto& function : functions_.latest_first()) {
    if (code.size() == count) break;
    code.push_back(function.first);
  }
  return code;
}

double measure_speed() {
  constexpr int steps = 500'000;
  constexpr double reference_step_seconds = 2e-9;
  double shortest = 1;
  // The thread's own clock, and the best of several tries, leave other programs' load out.
  for (int attempt = 0; attempt < 12; ++attempt) {
    const double start = thread_seconds();
    std::array<uint64_t, 256> table{};
    uint64_t state = attempt;
    double sum = 0;
    for (int step = 0; step < steps; ++step) {
      state = state * 6364136223846793005 + 1;
      table[state >> 56] += state ^ (state >> 29);
      sum += static_cast<double>(table[step & 255] >> 40) * 0.5;
    }
    [[maybe_unused]] const volatile double kept = sum;
    shortest = std::min(shortest, thread_seconds() - start);
  }
  return bounded(steps * reference_step_seconds / shortest, 0.01, 100);
}

}  // namespace ferry::cluster
