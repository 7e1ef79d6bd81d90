// Recognises how a loop's variables change from one iteration to the next.
#pragma once

#include "profiler/program/budget.hpp"
#include "profiler/program/flow_graph.hpp"

namespace ferry::profiler {

/// `carried` must have all its inputs, and the variables of inner loops their evolutions.
Evolution evolution_of(const FlowGraph& graph, NodeId carried, Budget& budget);

}  // namespace ferry::profiler
