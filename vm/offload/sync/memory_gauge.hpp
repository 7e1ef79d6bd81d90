// Tells when offloading must give its memory up, and asks the kernel as rarely as that allows.
#pragma once

#include <cstdint>
#include <functional>

namespace ferry {

class MemoryGauge {
 public:
  /// Asks `ferry::free_memory`.
  MemoryGauge();
  explicit MemoryGauge(std::function<uint64_t()> free_bytes) : free_bytes_(std::move(free_bytes)) {}

  /// The process is about to use up to `bytes` more. True if it is time to `look`.
  bool use(uint64_t bytes) { return (credit_ -= static_cast<int64_t>(bytes)) < 0; }
  /// Offloading holds `held` bytes. It may have half of what would be free without it, less a
  /// reserve, so that the program can always grow until the next look.
  void look(uint64_t held);
  /// As of the last look.
  bool is_short() const { return short_; }

 private:
  static constexpr int64_t least_credit = 1 << 20;

  std::function<uint64_t()> free_bytes_;
  int64_t credit_ = least_credit;
  bool short_ = false;
};

}  // namespace ferry
