// Finds the functions that may throw, and those whose exceptions a handler may recover from.

#include <algorithm>

#include "common/ir/call_graph.hpp"
#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/throwing_imports.hpp"

namespace ferry::ir {
namespace {

/// Whether an exnref can reach a function other than from its own handlers.
bool passes_exceptions(const Module& module) {
  const auto has_one = [](const std::vector<ValueType>& types) {
    return std::ranges::count(types, ValueType::exnref) != 0;
  };
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    const FunctionType& type = module.type_of(index);
    if (has_one(type.parameters) || has_one(type.results)) return true;
  }
  for (uint32_t tag = 0; tag < module.tags.size(); ++tag) {
    if (has_one(module.type_of_tag(tag).parameters)) return true;
  }
  return std::ranges::count(module.globals, ValueType::exnref, &Global::type) != 0 ||
         std::ranges::count(module.tables, ValueType::exnref, &TableType::element) != 0;
}

/// Whether code that the module does not have may get into a table.
bool shares_tables(const Module& module) {
  return std::ranges::count(module.imports, ExternalKind::table, &Import::kind) != 0 ||
         std::ranges::count(module.exports, ExternalKind::table, &Export::kind) != 0;
}

/// What becomes of the exceptions in one function.
class HandlerSurvey {
 public:
  /// A try_table, or the function as a whole.
  struct Scope {
    uint32_t parent = 0;
    bool escapes = true;    ///< An exception may go on to the caller.
    bool recovers = false;  ///< The program may go on after one.
    bool cleans_up = false;
  };

  HandlerSurvey(const CallGraph& graph, uint32_t function, bool passes_exceptions) {
    bool rethrows = false;
    for (InstructionReader reader(graph.module(), function); !reader.at_end();) {
      const Instruction next = reader.next();
      const OpcodeInfo& about = info(next.opcode);
      const uint32_t scope = labels_.back().scope;
      if (about.has(OpcodeFlags::calls)) {
        const uint32_t callee = graph.callee_vertex(next.opcode, next.index);
        calls.emplace_back(callee, about.has(OpcodeFlags::ends_flow) ? 0 : scope);
        continue;
      }
      if (about.has(OpcodeFlags::control)) end_handlers(next.opcode != Opcode::unreachable);
      if (about.has(OpcodeFlags::opens_block)) open(next);
      if (next.opcode == Opcode::end) close();
      rethrows |= next.opcode == Opcode::throw_ref;
      // Otherwise a throw_ref only passes on what `escapes` has counted.
      if (next.opcode == Opcode::throw_ ||
          (next.opcode == Opcode::throw_ref && passes_exceptions)) {
        throws |= scopes[scope].escapes;
      }
    }
    end_handlers(true);
    for (Scope& scope : scopes) {
      scope.recovers |= scopes[scope.parent].recovers || (scope.cleans_up && !rethrows);
    }
  }

  std::vector<Scope> scopes{1};
  /// The callee's vertex, and the scope of the call.
  std::vector<std::pair<uint32_t, uint32_t>> calls;
  /// Whether an exception of its own may escape.
  bool throws = false;

 private:
  struct OpenLabel {
    uint32_t scope = 0;
    bool is_loop = false;
    std::vector<uint32_t> catching = {};  ///< The scopes whose handler is here.
  };

  void open(const Instruction& source) {
    uint32_t scope = labels_.back().scope;
    if (source.opcode == Opcode::try_table) scope = add_scope(source, scope);
    labels_.push_back({scope, source.opcode == Opcode::loop});
  }

  uint32_t add_scope(const Instruction& source, uint32_t parent) {
    const auto id = static_cast<uint32_t>(scopes.size());
    Scope scope{parent, scopes[parent].escapes};
    bool keeps = false;
    for (const Catch& clause : source.catches) {
      OpenLabel& target = labels_[labels_.size() - 1 - clause.label];
      keeps |= clause.with_reference;
      if (!clause.tag && clause.with_reference) {
        scope.cleans_up = true;
      } else if (target.is_loop) {
        scope.recovers = true;
      } else {
        target.catching.push_back(id);
      }
      if (clause.tag) continue;
      scope.escapes = false;
      break;
    }
    scope.escapes |= keeps;
    scopes.push_back(scope);
    return id;
  }

  void close() {
    entered_ = std::move(labels_.back().catching);
    labels_.pop_back();
  }

  /// A handler that runs straight into `unreachable`, as that of `noexcept` does, is no recovery.
  void end_handlers(bool recovers) {
    for (const uint32_t scope : entered_) scopes[scope].recovers |= recovers;
    entered_.clear();
  }

  std::vector<OpenLabel> labels_{1};
  /// The scopes whose handler has run straight to the present instruction.
  std::vector<uint32_t> entered_;
};

/// Sets `flag` in all that `edges` lead to from where it is set.
template <typename Traits>
void spread(std::vector<Traits>& traits, bool Traits::* flag,
            const std::vector<std::vector<uint32_t>>& edges) {
  std::vector<uint32_t> pending;
  for (uint32_t vertex = 0; vertex < traits.size(); ++vertex) {
    if (traits[vertex].*flag) pending.push_back(vertex);
  }
  while (!pending.empty()) {
    const uint32_t vertex = pending.back();
    pending.pop_back();
    for (const uint32_t next : edges[vertex]) {
      if (!std::exchange(traits[next].*flag, true)) pending.push_back(next);
    }
  }
}

}  // namespace

bool CallGraph::knows_tables() const { return !changes_tables_ && !shares_tables(module_); }

void CallGraph::find_exception_paths() {
  // Both follow only the calls through which an exception can pass.
  std::vector<std::vector<uint32_t>> inward(size());
  std::vector<std::vector<uint32_t>> outward(size());
  const auto connect = [&](uint32_t caller, uint32_t callee) {
    inward[caller].push_back(callee);
    outward[callee].push_back(caller);
  };
  const bool passes = passes_exceptions(module_);
  const bool with_signals = handles_signals(module_);
  const bool any_callee = !knows_tables();
  for (uint32_t vertex = 0; vertex < size(); ++vertex) {
    if (!is_function(vertex)) {
      traits_[vertex].throws = any_callee;
      for (const uint32_t callee : callees_[vertex]) connect(vertex, callee);
    } else if (module_.functions[vertex].imported()) {
      traits_[vertex].throws = ferry::may_throw(module_.import_of(vertex), with_signals);
    } else {
      const HandlerSurvey survey(*this, vertex, passes);
      traits_[vertex].throws = survey.throws;
      for (const auto& [callee, scope] : survey.calls) {
        if (survey.scopes[scope].escapes) connect(vertex, callee);
        traits_[callee].caught |= survey.scopes[scope].recovers;
      }
    }
  }
  spread(traits_, &Traits::throws, outward);
  spread(traits_, &Traits::caught, inward);
}

}  // namespace ferry::ir
