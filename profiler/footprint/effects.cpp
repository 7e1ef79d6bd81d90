// Follows every path through each function, callees first, to see how far it gets without the host.
#include "profiler/footprint/effects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/wasm/initial_state.hpp"
#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/opcode_sets.hpp"

namespace ferry::profiler {
namespace {

constexpr uint32_t none = CallGraph::none;
/// After this many rounds, the functions of a cycle get the benefit of the doubt.
constexpr int max_rounds = 8;
constexpr size_t max_path = 64;

std::vector<uint32_t> follow(const std::vector<uint32_t>& next, uint32_t vertex) {
  std::vector<uint32_t> path{vertex};
  while (next[path.back()] != path.back() && path.size() < max_path) {
    path.push_back(next[path.back()]);
  }
  return path;
}

std::string joined(const std::vector<std::string>& chain) {
  return fmt::format("{}", fmt::join(chain, " -> "));
}

}  // namespace

/// One pass over one function. A loop needs no second pass, since a path can only lose what it has.
class Effects::PathFollower {
 public:
  PathFollower(const Effects& effects, uint32_t function)
      : effects_(effects), summary_(effects.summaries_[function]) {
    summary_.host_call = {};
    for (InstructionReader reader(effects.program_.module, function); !reader.at_end();) {
      visit(reader.next());
    }
    summary_.returns = reach_ != Reach::never;
    summary_.returns_alone = reach_ == Reach::alone;
  }
  const Summary& summary() const { return summary_; }

 private:
  enum class Reach : uint8_t { never, after_host, alone };
  struct Label {
    bool is_loop = false;
    Reach at_end = Reach::never;
    Reach untaken = Reach::never;
    Reach thrown = Reach::never;  ///< Of the exceptions that leave its instructions.
    std::vector<Catch> catches = {};
  };

  void throw_here() { labels_.back().thrown = std::max(labels_.back().thrown, reach_); }

  void end_block() {
    const Label label = std::move(labels_.back());
    labels_.pop_back();
    const Reach after = std::max({reach_, label.at_end, label.untaken});
    reach_ = label.thrown;
    for (const Catch& clause : label.catches) branch(clause.label);
    if (!labels_.empty()) throw_here();
    reach_ = after;
  }

  void leave() {
    branch(static_cast<uint32_t>(labels_.size() - 1));
    reach_ = Reach::never;
  }

  void branch(uint32_t depth) {
    Label& label = labels_[labels_.size() - 1 - depth];
    if (label.is_loop) {
      summary_.works_alone |= reach_ == Reach::alone;
    } else {
      label.at_end = std::max(label.at_end, reach_);
    }
  }

  void call(uint32_t callee) {
    const Summary& called = effects_.summaries_[callee];
    const bool uses_stream = stream_ != LibraryRole::none && effects_.might_reach_host(callee);
    const HostCall host_call{callee, uses_stream ? std::exchange(stream_, {}) : LibraryRole::none};
    const bool may_throw = effects_.calls_.may_throw(callee);
    // What a call that never returns does first, such as printing why, is not its purpose.
    if (may_throw && !called.returns) throw_here();
    if (reach_ == Reach::alone) {
      // A call that does not return, such as a failed assertion, explains only if no other does.
      if ((uses_stream || effects_.always_reaches_host(callee)) &&
          (called.returns || summary_.host_call.callee == none)) {
        summary_.host_call = host_call;
      }
      summary_.works_alone |= !uses_stream && called.works_alone && called.returns_alone;
      if (uses_stream || !called.returns_alone) reach_ = Reach::after_host;
    }
    if (may_throw) throw_here();
    if (!called.returns) reach_ = Reach::never;
  }

  void call_directly(uint32_t callee) {
    const auto import = effects_.calls_.openmp_import(callee);
    if (!import) return call(callee);
    summary_.works_alone |= reach_ == Reach::alone && !omp::callbacks_of(*import).empty();
  }

  void mention(uint32_t address) {
    const auto found = effects_.streams_.find(address);
    if (found != effects_.streams_.end()) stream_ = found->second;
  }

  void visit(const Instruction& instruction) {
    switch (as_control(instruction.opcode)) {
      case ControlOpcode::other:
        if (instruction.opcode == Opcode::i32_const) mention(instruction.constant.as<uint32_t>());
        if (instruction.opcode == Opcode::i32_load) mention(instruction.offset);
        return;
      case ControlOpcode::call:
        return call_directly(instruction.index);
      case ControlOpcode::call_indirect:
        return call(effects_.calls_.type_vertex(instruction.index));
      case ControlOpcode::return_call:
        call_directly(instruction.index);
        leave();
        break;
      case ControlOpcode::return_call_indirect:
        call(effects_.calls_.type_vertex(instruction.index));
        leave();
        break;
      case ControlOpcode::throw_:
      case ControlOpcode::throw_ref:
        throw_here();
        reach_ = Reach::never;
        break;
      case ControlOpcode::try_table:
      case ControlOpcode::block:
      case ControlOpcode::loop:
        labels_.push_back({.is_loop = instruction.opcode == Opcode::loop,
                           .catches = {instruction.catches.begin(), instruction.catches.end()}});
        return;
      case ControlOpcode::if_:
        labels_.push_back({.untaken = reach_});
        break;
      case ControlOpcode::else_:
        branch(0);
        reach_ = std::exchange(labels_.back().untaken, Reach::never);
        break;
      case ControlOpcode::end:
        end_block();
        break;
      case ControlOpcode::br_if:
        branch(instruction.index);
        break;
      case ControlOpcode::br:
      case ControlOpcode::br_table:
        for (const uint32_t depth : instruction.targets) branch(depth);
        branch(instruction.index);
        reach_ = Reach::never;
        break;
      case ControlOpcode::return_:
        leave();
        break;
      case ControlOpcode::unreachable:
        reach_ = Reach::never;
        break;
    }
    stream_ = LibraryRole::none;
  }

  const Effects& effects_;
  Summary summary_;
  std::vector<Label> labels_{Label()};
  Reach reach_ = Reach::alone;
  /// A stream whose address has come up since the last branch: the next call is taken to get it.
  LibraryRole stream_ = LibraryRole::none;
};

Effects::Effects(const Program& program)
    : program_(program),
      calls_(program.calls),
      streams_(find_streams(program)),
      stream_methods_(find_stream_methods(program, streams_)),
      summaries_(calls_.size()) {
  const Module& module = program.module;
  for (uint32_t function = module.imported_functions(); calls_.is_function(function); ++function) {
    summaries_[function].role = library_role(program, function);
  }
  to_host_ = calls_.paths_to(
      [&](uint32_t vertex) {
        return vertex < module.imported_functions() && !program.calls.openmp_import(vertex);
      },
      [&](uint32_t vertex) { return role(vertex) == LibraryRole::formats; });
  to_pin_ = calls_.paths_to([&](uint32_t vertex) {
    const FunctionFacts* facts = program.facts.function(vertex);
    return facts && facts->pinned;
  });
  to_reference_global_ =
      calls_.paths_to([&](uint32_t vertex) { return calls_.uses_reference_global(vertex); });
  for (const std::vector<uint32_t>& component : calls_.components()) summarise(component);
  // The loops inside printf or malloc, or behind a failed assertion, are no reason to offload.
  const auto is_no_work = [&](uint32_t vertex) {
    return always_reaches_host(vertex) || !returns(vertex) || is_stream_method(vertex) ||
           !loops_count(role(vertex));
  };
  recursive_ = calls_.on_cycles([&](uint32_t vertex) { return !returns(vertex); });
  to_loop_ = calls_.paths_to(
      [&](uint32_t vertex) { return calls_.has_loop(vertex) || recursive_[vertex]; }, is_no_work);
  find_entries();
  find_code_outside_streams();
}

bool Effects::is_stream_function(uint32_t vertex) const {
  return needs_host(role(vertex)) && might_reach_host(vertex);
}

bool Effects::always_reaches_host(uint32_t function) const {
  return !summaries_[function].returns_alone && summaries_[function].host_call.callee != none;
}

void Effects::summarise(const std::vector<uint32_t>& component) {
  const bool cycle = calls_.is_recursive(component[0]);
  for (int round = 0; round < max_rounds; ++round) {
    bool changed = false;
    for (auto vertex = component.rbegin(); vertex != component.rend(); ++vertex) {
      changed |= update(*vertex);
    }
    if (!changed || !cycle) return;
  }
  for (const uint32_t vertex : component) {
    if (is_stream_function(vertex)) continue;
    Summary& summary = summaries_[vertex];
    summary.returns = summary.returns_alone = summary.works_alone = true;
  }
}

bool Effects::update(uint32_t vertex) {
  Summary& summary = summaries_[vertex];
  const Summary before = summary;
  if (!calls_.is_function(vertex)) {
    summary.returns = summary.returns_alone = true;
    summary.works_alone = std::ranges::any_of(
        calls_.callees(vertex), [&](uint32_t target) { return summaries_[target].works_alone; });
  } else if (program_.module.functions[vertex].imported()) {
    summary.returns = program_.module.import_of(vertex).name != "proc_exit";
    summary.host_call = {vertex};
  } else if (is_stream_function(vertex)) {
    summary.returns = true;
    summary.host_call = {vertex, summary.role};
  } else {
    summary = PathFollower(*this, vertex).summary();
    summary.works_alone |= calls_.is_recursive(vertex) && summary.returns_alone;
    summary.works_alone &= loops_count(summary.role);
  }
  return summary.returns != before.returns || summary.returns_alone != before.returns_alone ||
         summary.works_alone != before.works_alone;
}

void Effects::find_entries() {
  const Module& module = program_.module;
  for (Summary& summary : summaries_) summary.entry = summary.role == LibraryRole::entry;
  if (module.start) summaries_[*module.start].entry = true;
  for (const std::string_view name : {"_start", "_initialize", "main", "__main_void"}) {
    if (const auto exported = module.find_export(name, ExternalKind::function)) {
      summaries_[*exported].entry = true;
    }
  }
}

void Effects::find_code_outside_streams() {
  std::vector<uint32_t> pending;
  for (uint32_t vertex = 0; vertex < calls_.size(); ++vertex) {
    if (calls_.callers(vertex).empty() || !calls_.is_function(vertex)) pending.push_back(vertex);
  }
  for (const Export& exported : program_.module.exports) {
    if (exported.kind == ExternalKind::function) pending.push_back(exported.index);
  }
  while (!pending.empty()) {
    const uint32_t vertex = pending.back();
    pending.pop_back();
    if (is_stream_method(vertex) || std::exchange(summaries_[vertex].outside_streams, true))
      continue;
    const HostCall& host_call = summaries_[vertex].host_call;
    if (host_call.callee == vertex) continue;
    for (const uint32_t callee : calls_.callees(vertex)) {
      const bool gets_stream = callee == host_call.callee && host_call.stream != LibraryRole::none;
      if (!gets_stream) pending.push_back(callee);
    }
  }
}

/// Of the library, only the function that the user's code calls is shown.
std::vector<std::string> Effects::chain_names(const std::vector<uint32_t>& path) const {
  std::vector<std::string> names;
  bool after_users = true;
  for (const uint32_t vertex : path) {
    if (!calls_.is_function(vertex)) {
      if (after_users) names.emplace_back("(indirect call)");
      continue;
    }
    const bool users = program_.is_users(vertex) || !program_.facts.from_ferry_cc;
    const FunctionFacts* facts = program_.facts.function(vertex);
    const bool is_helper = facts && facts->role == FunctionFacts::Role::helper;
    if (((users || after_users) && !is_helper) || vertex == path.back()) {
      names.push_back(program_.name(vertex));
    }
    after_users = users;
  }
  if (names.size() >= profile_limits::chain) {
    names.erase(names.begin() + profile_limits::chain - 2, names.end() - 1);
    names.end()[-2] = "...";
  }
  // Such a path was not followed to its end.
  if (path.size() == max_path) {
    names.pop_back();
    if (names.empty() || names.back() != "...") names.emplace_back("...");
  }
  return names;
}

std::vector<std::string> Effects::host_chain(uint32_t function, bool always) const {
  if (!might_reach_host(function)) return {};
  std::vector<uint32_t> path{function};
  LibraryRole stream = LibraryRole::none;
  while (stream == LibraryRole::none && path.size() < max_path) {
    const uint32_t vertex = path.back();
    const HostCall& host_call = summaries_[vertex].host_call;
    // A call that it makes itself, even on a rare path, says more than a path through a table.
    const bool direct = host_call.callee != none &&
                        (always || always_reaches_host(vertex) || returns(host_call.callee));
    const uint32_t next = direct ? host_call.callee : to_host_[vertex];
    if (direct) stream = host_call.stream;
    if (next == vertex || next == none) break;
    path.push_back(next);
  }
  std::vector<std::string> names = chain_names(path);
  if (!stream_import(stream).empty()) names.emplace_back(stream_import(stream));
  return names;
}

/// Other than the host.
std::string Effects::obstacle(uint32_t function) const {
  const Module& module = program_.module;
  if (summaries_[function].entry) return "it is the program's entry point";
  if (to_pin_[function] == function) return "it is pinned to the device";
  if (to_pin_[function] != none) {
    return "it calls a pinned function: " + joined(chain_names(follow(to_pin_, function)));
  }
  if (!is_self_contained(module)) return "the module imports a table, a tag or a global";
  if (passes_references(module.type_of(function))) return "it takes or returns a reference";
  if (to_reference_global_[function] != none) return "it uses a global that holds a reference";
  return {};
}

void Effects::describe(FunctionProfile& function) const {
  const uint32_t index = function.index;
  const Summary& summary = summaries_[index];
  const bool works = to_loop_[index] != none;
  // Such a function avoids the host only when it has nothing to do.
  const bool in_every_iteration = works && !summary.works_alone && summary.host_call.callee != none;
  const bool always = always_reaches_host(index) || in_every_iteration;

  function.host_chain = host_chain(index, always);
  function.reason = obstacle(index);
  if (function.reason.empty() && always) {
    const char* when =
        always_reaches_host(index) ? "always calls the host" : "calls the host in every iteration";
    function.reason = fmt::format("it {}: {}", when, joined(function.host_chain));
  }
  function.offloadable = function.reason.empty();
  function.recursive = recursive_[index];

  const FunctionFacts* facts = program_.facts.function(index);
  const bool is_region = facts && facts->role == FunctionFacts::Role::region;
  const bool wanted = facts ? works || is_region || facts->prefers_server
                            : works && !is_runtime_support(function.name) &&
                                  summary.outside_streams && summary.role == LibraryRole::none;
  function.candidate = function.offloadable && wanted;
}

}  // namespace ferry::profiler
