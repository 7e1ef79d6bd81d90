// Finds the nodes of a flow graph that are worth analysing.
#pragma once

#include "profiler/program/flow_graph.hpp"

namespace ferry::profiler {

/// Sets `needed` and `addressing`.
void mark_relevant_nodes(FlowGraph& graph);

}  // namespace ferry::profiler
