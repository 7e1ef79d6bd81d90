// How much work a call will be, learned from the calls that this node has run.
#pragma once

#include <string_view>

#include "common/base/lru_map.hpp"
#include "server/cluster/placement.hpp"

namespace ferry::cluster {

/// The same on every node, whatever its build.
uint64_t stable_hash(std::string_view text);
CodeId code_id(std::string_view module_digest, uint32_t function);

/// Numbers from devices and workers may be anything: what comes out is finite and bounded.
class Estimator {
 public:
  static constexpr size_t max_functions = 4096;
  static constexpr double max_work = 600;

  /// `operations` is the device's count for this call: exact, or only a guide, or zero.
  Job estimate(CodeId code, double operations) const;
  void learn(CodeId code, double operations, double work, bool parallel);

  /// Of a call about which nothing is known.
  double typical_work() const { return typical_work_; }
  /// The `count` functions that ran last.
  std::vector<CodeId> recent(size_t count) const;

 private:
  struct Function {
    double work_per_operation;
    bool parallel;
  };

  LruMap<CodeId, Function> functions_{max_functions};
  double typical_work_ = 0.05;
};

/// `number` within the bounds, or `low` for a NaN.
inline double bounded(double number, double low, double high) {
  return number > low ? (number < high ? number : high) : low;
}

/// The speed of this machine's cores, from a few milliseconds of mixed arithmetic. A server core of
/// about 3 GHz is near 1.
double measure_speed();

}  // namespace ferry::cluster
