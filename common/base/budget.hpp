// Counts work, so that no module can make an analysis slow or large.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ferry {

/// Thrown by Budget::spend, and caught by whoever set the budget.
struct OverBudget {};

class Budget {
 public:
  explicit Budget(uint64_t steps) : left_(steps) {}
  /// At most `steps` of what `parent` has left. What is not spent goes back.
  Budget(Budget& parent, uint64_t steps) : parent_(&parent), left_(std::min(steps, parent.left_)) {
    parent.left_ -= left_;
  }
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() {
    if (parent_) parent_->left_ += left_;
  }

  uint64_t left() const { return left_; }
  void spend(uint64_t steps = 1) {
    if (steps > left_) {
      left_ = 0;
      throw OverBudget();
    }
    left_ -= steps;
  }

 private:
  Budget* parent_ = nullptr;
  uint64_t left_;
};

}  // namespace ferry
