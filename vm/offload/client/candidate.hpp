// A function that may be offloaded, and all that the device has learned about it.
#pragma once

#include "vm/offload/client/report.hpp"
#include "vm/offload/policy/policy.hpp"
#include "vm/offload/sync/page_watch.hpp"
#include "vm/offload/sync/upload.hpp"

namespace ferry {

struct Candidate : FunctionRecord {
  using FunctionRecord::FunctionRecord;

  /// `obstacle` is what kept all calls on the device, if anything did.
  FunctionReport summary(const LinkEstimate& link, const std::string& obstacle) const;

  WorkingSet working_set;
  PageWatch watch;

  FunctionReport report;
  /// Some of its tiny calls were not intercepted, so the report's count is too low.
  bool uncounted_calls = false;
  /// Why a call last failed on the server, or was kept from it.
  std::string hindrance;
  /// The size to which the server last held one of its teams, and why.
  std::string held_team;
};

}  // namespace ferry
