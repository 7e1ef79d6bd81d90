// Builds the call graph and its components, without recursion: a chain of calls can be very long.
#include "common/ir/call_graph.hpp"

#include <algorithm>
#include <deque>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/opcode_sets.hpp"

namespace ferry::ir {
namespace {

/// For the functions that start OpenMP bodies, which are found in their SSA form.
constexpr uint64_t steps_in_starters = 100'000'000;

}  // namespace

CallGraph::CallGraph(const Module& module)
    : module_(module),
      callees_(module.functions.size() + module.types.size()),
      callers_(callees_.size()),
      traits_(callees_.size()) {
  for (const ElementSegment& segment : module.elements) {
    if (segment.mode != SegmentMode::active || segment.table != 0) continue;
    for (int64_t at = segment.offset.value.as<uint32_t>(); const auto& entry : segment.entries) {
      table_[at++] = entry.kind == ConstantExpression::Kind::function ? entry.index : none;
    }
  }
  Budget budget(steps_in_starters);
  const std::vector<bool> referenced = module.referenced_functions();
  for (uint32_t function = 0; is_function(function); ++function) {
    if (referenced[function]) take_address(function);
    if (module.functions[function].imported()) {
      openmp_imports_.push_back(omp::import_of(module, function));
    } else if (scan(function)) {
      add_openmp_bodies(function, budget);
    }
  }
  for (uint32_t vertex = 0; vertex < size(); ++vertex) {
    std::vector<uint32_t>& list = callees_[vertex];
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    list.shrink_to_fit();
    for (const uint32_t callee : list) callers_[callee].push_back(vertex);
  }
  components_ = find_components(nullptr);
  for (const std::vector<uint32_t>& component : components_) {
    for (const uint32_t member : component) traits_[member].recursive = is_cycle(component);
  }
  if (has_handlers_) find_exception_paths();
}

bool CallGraph::is_cycle(const std::vector<uint32_t>& component) const {
  return component.size() > 1 || std::ranges::binary_search(callees_[component[0]], component[0]);
}

std::vector<bool> CallGraph::on_cycles(const Filter& blocked) const {
  std::vector<bool> found(size());
  for (const std::vector<uint32_t>& component : find_components(blocked)) {
    for (const uint32_t member : component) found[member] = is_cycle(component);
  }
  return found;
}

uint32_t CallGraph::type_vertex(uint32_t type_index) const {
  return static_cast<uint32_t>(module_.functions.size()) + module_.canonical_types[type_index];
}

void CallGraph::take_address(uint32_t function) {
  callees_[type_vertex(module_.functions[function].type_index)].push_back(function);
}

std::optional<uint32_t> CallGraph::table_function(int64_t element) const {
  const auto found = table_.find(element);
  if (found == table_.end() || found->second == none) return std::nullopt;
  return found->second;
}

/// True if the function starts an OpenMP body.
bool CallGraph::scan(uint32_t function) {
  Traits& traits = traits_[function];
  bool starts_bodies = false;
  for (InstructionReader reader(module_, function); !reader.at_end();) {
    const Instruction instruction = reader.next();
    switch (as_call(instruction.opcode)) {
      case CallOpcode::return_call:
        traits.tail_calls |= instruction.index != function;
        [[fallthrough]];
      case CallOpcode::call:
        if (const auto import = openmp_import(instruction.index)) {
          starts_bodies |= !omp::callbacks_of(*import).empty();
          traits.loops |= import == omp::Import::parallel_for;
        } else {
          callees_[function].push_back(instruction.index);
        }
        break;
      case CallOpcode::return_call_indirect:
        traits.tail_calls = true;
        [[fallthrough]];
      case CallOpcode::call_indirect:
        callees_[function].push_back(type_vertex(instruction.index));
        break;
      case CallOpcode::other:
        if (instruction.opcode == Opcode::ref_func) take_address(instruction.index);
        traits.loops |= instruction.opcode == Opcode::loop;
        has_handlers_ |= instruction.opcode == Opcode::try_table;
        changes_tables_ |= info(instruction.opcode).has(OpcodeFlags::changes_tables);
        if (info(instruction.opcode).immediate == Immediate::global) {
          const Global& global = module_.globals[instruction.index];
          traits.reference_global |= global.is_mutable && is_reference(global.type);
        }
    }
  }
  return starts_bodies;
}

void CallGraph::add_openmp_bodies(uint32_t function, Budget& budget) try {
  const Function starter = build(module_, function, Throwers::all(), no_global, budget);
  for (const Node& node : starter.nodes) {
    const auto import = node.is(Opcode::call) ? openmp_import(node.index) : std::nullopt;
    if (!import) continue;
    for (const auto& [argument, signature] : omp::callbacks_of(*import)) {
      const std::optional<uint64_t> element = starter.constant(node.operands[argument]);
      const auto body = table_function(element ? static_cast<int64_t>(*element) : -1);
      if (body) callees_[function].push_back(*body);
      if (!element) add_any_body(function, signature);
    }
  }
} catch (const OverBudget&) {
  using enum omp::Signature;
  for (const auto signature : {one_address, two_addresses, range})
    add_any_body(function, signature);
}

void CallGraph::add_any_body(uint32_t function, omp::Signature signature) {
  const auto [entry, is_new] = body_types_.try_emplace(signature, none);
  for (uint32_t type = 0; is_new && type < module_.types.size(); ++type) {
    if (module_.types[type] == omp::type_of(signature)) entry->second = type_vertex(type);
  }
  if (entry->second != none) callees_[function].push_back(entry->second);
}

// Tarjan's algorithm.
std::vector<std::vector<uint32_t>> CallGraph::find_components(const Filter& blocked) const {
  struct Visit {
    uint32_t vertex;
    uint32_t place;  // In `open`.
    uint32_t next_callee = 0;
  };
  constexpr uint32_t finished = none - 1;
  std::vector<uint32_t> lowest(size(), none);
  for (uint32_t vertex = 0; blocked && vertex < size(); ++vertex) {
    if (blocked(vertex)) lowest[vertex] = finished;
  }
  std::vector<std::vector<uint32_t>> components;
  std::vector<uint32_t> open;
  std::vector<Visit> path;
  const auto enter = [&](uint32_t vertex) {
    lowest[vertex] = static_cast<uint32_t>(open.size());
    path.push_back({vertex, lowest[vertex]});
    open.push_back(vertex);
  };
  for (uint32_t root = 0; root < size(); ++root) {
    if (lowest[root] == none) enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const uint32_t vertex = visit.vertex;
      if (visit.next_callee < callees_[vertex].size()) {
        const uint32_t callee = callees_[vertex][visit.next_callee];
        if (lowest[callee] == none) {
          enter(callee);
          continue;
        }
        lowest[vertex] = std::min(lowest[vertex], lowest[callee]);
        ++visit.next_callee;
        continue;
      }
      if (lowest[vertex] == visit.place) {
        const auto& component = components.emplace_back(open.begin() + visit.place, open.end());
        open.resize(visit.place);
        for (const uint32_t member : component) lowest[member] = finished;
      }
      path.pop_back();
    }
  }
  return components;
}

std::vector<uint32_t> CallGraph::paths_to(const Filter& goal, const Filter& blocked) const {
  std::vector<uint32_t> next(size(), none);
  std::deque<uint32_t> functions;
  std::deque<uint32_t> types;
  const auto reach = [&](uint32_t vertex, uint32_t from) {
    if (next[vertex] != none || (blocked && blocked(vertex))) return;
    next[vertex] = from;
    (is_function(vertex) ? functions : types).push_back(vertex);
  };
  for (uint32_t vertex = 0; vertex < size(); ++vertex) {
    if (goal(vertex)) reach(vertex, vertex);
  }
  while (!functions.empty() || !types.empty()) {
    std::deque<uint32_t>& queue = functions.empty() ? types : functions;
    const uint32_t vertex = queue.front();
    queue.pop_front();
    for (const uint32_t caller : callers_[vertex]) reach(caller, vertex);
  }
  return next;
}

}  // namespace ferry::ir
