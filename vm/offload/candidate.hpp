// A function that may be offloaded, and all that the device has learned about it.
#pragma once

#include "vm/offload/exchange.hpp"
#include "vm/offload/gatekeeper.hpp"
#include "vm/offload/history.hpp"
#include "vm/offload/report.hpp"

namespace ferry {

/// After failures or lost races, skips twice as many calls each time.
class Backoff {
 public:
  /// Whether to skip this call.
  bool skip() { return skips_left_ > 0 && skips_left_-- > 0; }
  /// The first `free` setbacks in a row cost nothing.
  void setback(uint32_t free) {
    if (++setbacks_ > free) skips_left_ = 1U << std::min(setbacks_ - free, 8U);
  }
  void success() { *this = {}; }

 private:
  uint32_t setbacks_ = 0;
  uint32_t skips_left_ = 0;
};

struct Candidate {
  Candidate(const FunctionProfile& function, const FunctionType& function_type, CallGate& gate)
      : profile(function), type(function_type), gatekeeper(gate, function_type) {}

  /// Counts an exchange that has ended. `raced` says that the device ran the call too.
  void account(const Reply& reply, bool raced, uint64_t memory_size);
  /// `obstacle` is what kept all calls on the device, if anything did.
  FunctionReport summary(const LinkEstimate& link, const std::string& obstacle) const;

  const FunctionProfile& profile;
  const FunctionType& type;
  Gatekeeper gatekeeper;
  History history;
  WorkingSet working_set;
  Backoff backoff;
  /// By the server's load, when a call was last meant for it.
  double slowdown_when_tried = 1;
  /// Sent in lost races since the server last won.
  uint64_t bytes_in_vain = 0;
  /// By the last call that ran on the device with an undo log.
  size_t pages_logged = 0;

  FunctionReport report;
  /// Of the last call that was worth one.
  Forecast forecast;
  double upload_bytes = 0;
  /// Why a call last failed on the server, or was kept from it.
  std::string hindrance;
};

}  // namespace ferry
