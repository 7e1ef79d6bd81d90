// Builds the call graph and its components, without recursion: a chain of calls can be very long.
#include "profiler/program/call_graph.hpp"

#include <algorithm>
#include <deque>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/opcode_sets.hpp"

namespace ferry::profiler {

CallGraph::CallGraph(Program& program)
    : module_(program.module),
      callees_(module_.functions.size() + module_.types.size()),
      callers_(callees_.size()),
      traits_(callees_.size()) {
  for (uint32_t function = module_.imported_functions(); is_function(function); ++function) {
    scan(program, function);
  }
  const auto take_if_function = [&](const ConstantExpression& value) {
    if (value.kind == ConstantExpression::Kind::function) take_address(value.index);
  };
  for (const ElementSegment& segment : module_.elements) {
    std::ranges::for_each(segment.entries, take_if_function);
  }
  for (const Global& global : module_.globals) {
    if (global.initial) take_if_function(*global.initial);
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

void CallGraph::scan(Program& program, uint32_t function) {
  Traits& traits = traits_[function];
  bool starts_bodies = false;
  for (InstructionReader reader(module_, function); !reader.at_end();) {
    const Instruction instruction = reader.next();
    switch (as_call(instruction.opcode)) {
      case CallOpcode::call:
        if (const auto import = program.openmp_import(instruction.index)) {
          starts_bodies |= !omp::callbacks_of(*import).empty();
          traits.loops |= import == omp::Import::parallel_for;
        } else {
          callees_[function].push_back(instruction.index);
        }
        break;
      case CallOpcode::call_indirect:
        callees_[function].push_back(type_vertex(instruction.index));
        break;
      case CallOpcode::other:
        if (instruction.opcode == Opcode::ref_func) take_address(instruction.index);
        traits.loops |= instruction.opcode == Opcode::loop;
        if (info(instruction.opcode).immediate == Immediate::global) {
          const Global& global = module_.globals[instruction.index];
          traits.reference_global |= global.is_mutable && is_reference(global.type);
        }
    }
  }
  if (starts_bodies) add_openmp_bodies(program, function);
}

void CallGraph::add_openmp_bodies(Program& program, uint32_t function) {
  const FlowGraph* graph = program.graphs.of(function);
  if (!graph) return;
  for (const Node& node : graph->nodes) {
    if (node.kind != Node::Kind::call) continue;
    const auto import = program.openmp_import(static_cast<uint32_t>(node.number));
    if (!import) continue;
    for (const omp::Callback& callback : omp::callbacks_of(*import)) {
      const Node& element = graph->nodes[node.inputs[callback.argument]];
      if (element.kind != Node::Kind::constant) continue;
      if (const auto body = program.table_function(element.number)) {
        callees_[function].push_back(*body);
      }
    }
  }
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

}  // namespace ferry::profiler
