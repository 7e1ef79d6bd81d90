// A function that may be offloaded, and all that the device has learned about it.
#pragma once

#include "vm/offload/client/exchange.hpp"
#include "vm/offload/client/report.hpp"
#include "vm/offload/policy/backoff.hpp"
#include "vm/offload/policy/history.hpp"
#include "vm/offload/policy/tiny_call_filter.hpp"
#include "vm/offload/sync/transfer_estimate.hpp"

namespace ferry {

struct Candidate {
  Candidate(const FunctionProfile& function, const FunctionType& function_type, CallGate& gate)
      : profile(function), type(function_type), tiny_calls(gate, function_type) {}

  /// Counts an exchange that has ended. `raced` says that the device ran the call too.
  void account(const Reply& reply, bool raced, uint64_t memory_size);
  /// `obstacle` is what kept all calls on the device, if anything did.
  FunctionReport summary(const LinkEstimate& link, const std::string& obstacle) const;

  const FunctionProfile& profile;
  const FunctionType& type;
  TinyCallFilter tiny_calls;
  History history;
  WorkingSet working_set;
  TransferEstimate transfers;
  Backoff backoff;
  /// How many calls in a row were long, although the profile called them tiny.
  uint32_t surprises = 0;
  bool rechecked = false;

  FunctionReport report;
  /// Of the last call that was worth one.
  Forecast forecast;
  double upload_bytes = 0;
  double result_bytes = 0;
  /// Why a call last failed on the server, or was kept from it.
  std::string hindrance;
  /// The size to which the server last held one of its teams, and why.
  std::string held_team;
};

}  // namespace ferry
