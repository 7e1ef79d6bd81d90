// Follows inputs back from the accesses, calls and branches.
#include "profiler/program/relevance.hpp"

#include <utility>

namespace ferry::profiler {
namespace {

void mark(FlowGraph& graph, std::vector<NodeId> pending, bool Node::* flag) {
  while (!pending.empty()) {
    Node& node = graph.nodes[pending.back()];
    pending.pop_back();
    if (std::exchange(node.*flag, true)) continue;
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace

void mark_relevant_nodes(FlowGraph& graph) {
  std::vector<NodeId> roots{graph.result, graph.final_stack_pointer.value_or(untracked)};
  std::vector<NodeId> others;
  for (const Node& node : graph.nodes) {
    if (node.kind < Node::Kind::load) continue;
    roots.insert(roots.end(), node.inputs.begin(), node.inputs.end());
    if (node.kind == Node::Kind::store) {
      others.push_back(roots.back());
      roots.pop_back();
    }
  }
  for (const Guard& guard : graph.guards) others.push_back(guard.condition.value);
  others.insert(others.end(), roots.begin(), roots.end());
  mark(graph, std::move(roots), &Node::addressing);
  mark(graph, std::move(others), &Node::needed);
  // How far such a loop goes may depend on the loops around it, or before it.
  for (auto loop = graph.loops.rbegin(); loop != graph.loops.rend(); ++loop) {
    for (NodeId id = loop->begin + 1; graph.nodes[id].kind == Node::Kind::carried; ++id) {
      loop->addressing |= graph.nodes[id].addressing;
    }
    if (!loop->addressing) continue;
    for (const Condition& test : loop->continuation) mark(graph, {test.value}, &Node::addressing);
  }
}

}  // namespace ferry::profiler
