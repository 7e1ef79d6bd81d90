// Follows calls backwards from the imports that tell a thread about its team.
#include "translator/c/team_use.hpp"

#include <utility>
#include <vector>

#include "common/wasm/opcode_sets.hpp"

namespace ferry {
namespace {

FerryTeamUse use_of(omp::Import import) {
  using enum omp::Import;
  if (import == worker) return FERRY_TEAM_THREADPRIVATE;
  if (import == thread_number || import == team_size || import == query) return FERRY_TEAM_ASKED;
  // These two are reached only through a table, with a body that is not known.
  return import == parallel || import == parallel_for ? FERRY_TEAM_REPLICATED : FERRY_TEAM_UNUSED;
}

bool tells_of_team(std::optional<uint64_t> query) {
  using enum omp::Query;
  if (!query) return true;
  const auto asked = static_cast<omp::Query>(*query);
  return asked == active_level || asked == team_size_at_level || asked == thread_at_level;
}

/// The vertices are the functions, and then each set of targets that a call chooses from.
class Callers {
 public:
  Callers(const Module& module, const Reach& reach)
      : module_(module),
        reach_(reach),
        callers_(module.functions.size()),
        uses_(module.functions.size(), FERRY_TEAM_UNUSED) {
    for (uint32_t function = 0; function < module.imported_functions(); ++function) {
      if (const auto import = omp::import_of(module, function)) uses_[function] = use_of(*import);
    }
    for (const ir::Function& function : reach.functions) {
      for (const ir::Block& block : function.blocks) {
        for (const ir::NodeId id : block.nodes) visit(function, function[id]);
      }
    }
    spread();
  }

  /// Of a function that the runtime is given.
  FerryTeamUse use(omp::Signature signature, uint32_t function) const {
    const bool is_replicated =
        signature == omp::Signature::one_address && !suits_any_team(function);
    return uses_[function] == FERRY_TEAM_UNUSED && is_replicated ? FERRY_TEAM_REPLICATED
                                                                 : uses_[function];
  }

 private:
  bool suits_any_team(uint32_t body) const {
    return module_.functions[body].name.find(omp::any_team_mark) != std::string_view::npos;
  }

  uint32_t vertex_of(const Reach::Targets& targets) {
    const auto [entry, fresh] = choices_.try_emplace(&targets, callers_.size());
    if (fresh) {
      callers_.emplace_back();
      uses_.push_back(FERRY_TEAM_UNUSED);
      for (const auto& [key, function] : targets) callers_[function].push_back(entry->second);
    }
    return entry->second;
  }

  void add_call(const ir::Function& caller, uint32_t vertex) {
    callers_[vertex].push_back(caller.index);
  }

  void visit(const ir::Function& caller, const ir::Node& node) {
    switch (as_call(node.opcode)) {
      case CallOpcode::call:
        return visit_direct(caller, node);
      case CallOpcode::call_indirect: {
        const std::pair site(node.table, module_.canonical_types[node.index]);
        return add_call(caller, vertex_of(reach_.indirect.at(site)));
      }
      case CallOpcode::other:
        return;
    }
  }

  void visit_direct(const ir::Function& caller, const ir::Node& node) {
    if (node.index == dead_end) return;
    const auto import = omp::import_of(module_, node.index);
    if (!import) return add_call(caller, node.index);
    if (!omp::callbacks_of(*import).empty()) return visit_callbacks(caller, node, *import);
    if (module_.functions[caller.index].name.starts_with(omp::runtime_prefix)) return;
    if (import != omp::Import::query || tells_of_team(caller.constant(node.operands[0]))) {
      add_call(caller, node.index);
    }
  }

  /// Whether a nested region gets several threads depends on the team around it.
  void visit_callbacks(const ir::Function& caller, const ir::Node& call, omp::Import import) {
    for (const auto& [argument, signature] : omp::callbacks_of(import)) {
      const auto targets = reach_.callbacks.find(signature);
      if (targets == reach_.callbacks.end()) continue;
      const std::optional<uint64_t> element = caller.constant(call.operands[argument]);
      if (element && !targets->second.contains(*element)) continue;
      const uint32_t callee = element ? targets->second.at(*element) : vertex_of(targets->second);
      add_call(caller, callee);
      if (import == omp::Import::parallel && !(element && suits_any_team(callee))) {
        uses_[caller.index] = FERRY_TEAM_REPLICATED;
      }
    }
  }

  void spread() {
    std::vector<uint32_t> pending;
    for (uint32_t vertex = 0; vertex < uses_.size(); ++vertex) {
      if (uses_[vertex] != FERRY_TEAM_UNUSED) pending.push_back(vertex);
    }
    while (!pending.empty()) {
      const uint32_t callee = pending.back();
      pending.pop_back();
      for (const uint32_t caller : callers_[callee]) {
        if (uses_[caller] != FERRY_TEAM_UNUSED) continue;
        uses_[caller] = uses_[callee];
        pending.push_back(caller);
      }
    }
  }

  const Module& module_;
  const Reach& reach_;
  std::vector<std::vector<uint32_t>> callers_;
  std::vector<FerryTeamUse> uses_;
  std::map<const Reach::Targets*, uint32_t> choices_;
};

}  // namespace

std::map<uint64_t, FerryTeamUse> find_team_uses(const Module& module, const Reach& reach) {
  std::map<uint64_t, FerryTeamUse> uses;
  if (reach.callbacks.empty()) return uses;
  const Callers callers(module, reach);
  for (const auto& [signature, targets] : reach.callbacks) {
    for (const auto& [element, function] : targets) {
      const FerryTeamUse use = callers.use(signature, function);
      if (use != FERRY_TEAM_UNUSED) uses.emplace(element, use);
    }
  }
  return uses;
}

}  // namespace ferry
