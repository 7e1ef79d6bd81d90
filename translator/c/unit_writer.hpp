// Translates some of a module's functions to the C source of one unit; see native_abi.h.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/ir/call_graph.hpp"
#include "common/wasm/c_stack.hpp"
#include "common/wasm/call_marks.hpp"
#include "translator/c/polled_accesses.hpp"
#include "translator/unit_plan.hpp"
#include "vm/native/native_abi.h"
#include "vm/native/target.hpp"

namespace ferry {

struct UnitSource {
  std::string text;
  Effort effort = Effort::full;
};

/// One serves all units of a module. Thread-safe.
class UnitWriter {
 public:
  /// `module` and `calls` must outlive it.
  UnitWriter(const Module& module, const ir::CallGraph& calls, const Target& target);

  /// `functions` are the module's own, and differ. The unit calls any others through links, but
  /// has its own copies of tiny ones. Its
  /// effort is what its largest function allows, and at most `most`. `team_uses` is by function.
  /// Throws Error if a function is too large to translate.
  UnitSource write(std::span<const uint32_t> functions, Effort most = Effort::full,
                   const std::map<uint32_t, FerryTeamUse>& team_uses = {}) const;

  const Module& module() const { return module_; }
  const Target& target() const { return target_; }
  const ir::CallGraph& calls() const { return calls_; }
  const std::optional<CStack>& c_stack() const { return c_stack_; }
  std::optional<uint32_t> tls_base() const { return tls_base_; }
  uint32_t null_guard() const { return null_guard_; }
  CallMarks marks() const { return CallMarks(module_); }
  ir::Disturbance disturbance() const { return disturbance_; }
  /// Whether the function could be a candidate, so that it checks whether it is intercepted.
  bool may_be_intercepted(uint32_t function) const { return may_be_intercepted_[function]; }
  /// Whether the device may have to fill each new frame of the C stack with zeroes.
  bool may_clear_frames() const { return may_clear_frames_; }

 private:
  /// Whether the function is so small that its callers in any unit should inline it.
  bool is_worth_copying(uint32_t function) const;

  const Module& module_;
  const ir::CallGraph& calls_;
  Target target_;
  std::optional<CStack> c_stack_;
  std::optional<uint32_t> tls_base_;
  uint32_t null_guard_;
  ir::Disturbance disturbance_;
  std::vector<bool> may_be_intercepted_;
  bool may_clear_frames_;
};

}  // namespace ferry
