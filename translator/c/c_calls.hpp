// How a function's body in C calls others, throws and catches; see native_abi.h.
#pragma once

#include <string>

#include "common/ir/ir.hpp"
#include "translator/c/unit_symbols.hpp"

namespace ferry {

/// Each function gives statements.
class CallWriter {
 public:
  using Names = UnitSymbols::Names;

  CallWriter(UnitSymbols& symbols, uint32_t function);

  /// For `call` and `call_indirect`. `results` may end with the variable of a `thrown` node.
  std::string call(const ir::Node& node, Names operands, Names results);
  /// For `throw` and `throw_ref`.
  std::string raise(const ir::Node& node, Names operands) const;
  /// For a `caught` node. `results` starts with its own variable.
  std::string try_clause(const ir::Node& node, Names results) const;
  /// Leaves the pending exception to the caller.
  std::string unwind() const;

 private:
  const ir::CallGraph& calls() const { return symbols_.writer.calls(); }
  const Module& module() const { return symbols_.module(); }
  uint32_t type_of(const ir::Node& call) const;
  /// Returns, with results that nobody reads.
  std::string leave_without_results() const;

  /// Sets `code` to an expression for the callee's code. With that, it writes the callee's mark
  /// and the `extra` bits at the place after `place`.
  std::string select(const ir::Node& call, Names& operands, std::string_view place,
                     std::string_view extra, std::string& code);
  std::string tail_call(const ir::Node& node, Names operands, Names results);
  std::string restart(Names operands) const;
  bool may_cycle(const ir::Node& call) const;

  UnitSymbols& symbols_;
  uint32_t function_;
  /// Of each site. Empty on the server, which gives no backtraces.
  std::vector<uint32_t> positions_;
};

}  // namespace ferry
