// Follows calls backwards from the imports that tell a thread about its team.
#include "translator/c/team_use.hpp"

#include <vector>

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

bool suits_any_team(const Module& module, std::optional<uint32_t> body) {
  return body && module.functions[*body].name.find(omp::any_team_mark) != std::string_view::npos;
}

/// How one node observes the team, apart from what its callees do.
FerryTeamUse use_by(const Module& module, const ir::CallGraph& calls, const ir::Function& caller,
                    const ir::Node& node) {
  const auto import = node.is(Opcode::call) ? calls.openmp_import(node.index) : std::nullopt;
  if (import == omp::Import::parallel) {
    // Whether a nested region gets several threads depends on the team around it.
    const auto element = static_cast<int64_t>(caller.constant(node.operands[0]).value_or(-1));
    return suits_any_team(module, calls.table_function(element)) ? FERRY_TEAM_UNUSED
                                                                 : FERRY_TEAM_REPLICATED;
  }
  if (!import || !omp::callbacks_of(*import).empty() ||
      module.functions[caller.index].name.starts_with(omp::runtime_prefix) ||
      (import == omp::Import::query && !tells_of_team(caller.constant(node.operands[0])))) {
    return FERRY_TEAM_UNUSED;
  }
  return use_of(*import);
}

}  // namespace

std::map<uint32_t, FerryTeamUse> find_team_uses(const Module& module, const ir::CallGraph& calls,
                                                const Reach& reach) {
  std::map<uint32_t, FerryTeamUse> uses;
  std::vector<FerryTeamUse> own(calls.size(), FERRY_TEAM_UNUSED);
  bool has_regions = false;
  for (uint32_t function = 0; function < module.imported_functions(); ++function) {
    const auto import = calls.openmp_import(function);
    if (import) own[function] = use_of(*import);
    has_regions = has_regions || (import && !omp::callbacks_of(*import).empty());
  }
  if (!has_regions) return uses;
  for (const ir::Function& function : reach.openmp_callers) {
    for (const ir::Node& node : function.nodes) {
      FerryTeamUse& use = own[function.index];
      if (use == FERRY_TEAM_UNUSED) use = use_by(module, calls, function, node);
    }
  }
  for (const auto use : {FERRY_TEAM_THREADPRIVATE, FERRY_TEAM_ASKED, FERRY_TEAM_REPLICATED}) {
    const auto paths = calls.paths_to([&](uint32_t vertex) { return own[vertex] == use; });
    for (const uint32_t body : reach.functions) {
      const bool replicated = use == FERRY_TEAM_REPLICATED &&
                              module.type_of(body) == type_of(omp::Signature::one_address) &&
                              !suits_any_team(module, body);
      if (replicated || paths[body] != ir::CallGraph::none) uses.emplace(body, use);
    }
  }
  return uses;
}

}  // namespace ferry
