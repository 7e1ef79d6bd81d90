// A limit on a rate, which allows bursts.
#pragma once

#include <algorithm>

#include "common/base/clock.hpp"

namespace ferry {

/// What has been used drains away steadily.
class LeakyBucket {
 public:
  /// It holds `capacity`, which drains in `seconds`.
  void resize(double capacity, double seconds) {
    capacity_ = capacity;
    per_second_ = capacity / seconds;
  }

  /// Below zero while more has been added than it holds.
  double room(Time now) const { return capacity_ - level(now); }
  bool empty(Time now) const { return level(now) == 0; }

  /// A negative amount is a refund.
  void add(double amount, Time now) {
    level_ = level(now) + amount;
    updated_ = std::max(updated_, now);
  }

  /// Adds one if there is room for it.
  bool take_one(Time now) {
    if (room(now) < 1) return false;
    add(1, now);
    return true;
  }

 private:
  double level(Time now) const {
    return std::max(level_ - per_second_ * std::max(in_seconds(now - updated_), 0.0), 0.0);
  }

  double capacity_ = 0;
  double per_second_ = 0;
  double level_ = 0;
  Time updated_;
};

}  // namespace ferry
