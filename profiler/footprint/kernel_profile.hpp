// What a scheduler may know of a parallel loop before it runs, from the bytecode alone. Like any
// profile it is advice, and no result may rest on it.
#pragma once

#include <cstdint>
#include <utility>

#include "common/protocol/profile/profile.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/openmp_abi.hpp"

namespace ferry {

/// Of all the iterations of one launch.
struct LaunchEstimate {
  /// Bytecode operations, at least one for each iteration. Unless `operations_known`, an inner loop
  /// of unknown length is counted once.
  double operations = 0;
  bool operations_known = false;
  /// Each byte counts once, however often it is touched. An array of unknown extent is
  /// taken to have an element for each iteration.
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
};

class KernelProfile {
 public:
  /// `body` is the function behind omp::Loop::body. This reads the whole module, which takes
  /// milliseconds, so keep the result; it does not refer to `module`. Needs no names or profile,
  /// and opens no file. Throws Error if `body` is not a defined function of a loop body's type.
  KernelProfile(const Module& module, uint32_t body);
  /// From another's `body()`, of which only the features, the cost and the objects matter.
  explicit KernelProfile(FunctionProfile body) : body_(std::move(body)) {}

  const FunctionProfile& body() const { return body_; }

  /// Of the body and its callees: the same that `ferry profile` shows for the loop.
  const CodeFeatures& features() const { return body_.features; }

  /// Reads the few words that sizes depend on, mostly from the loop's context. Takes microseconds.
  LaunchEstimate estimate(const omp::Loop& loop, const GuestReader& read) const;

 private:
  FunctionProfile body_;
};

}  // namespace ferry
