// Recognises how a loop's variables change from one iteration to the next.
#pragma once

#include "profiler/program/flow_graph.hpp"

namespace ferry::profiler {

/// `carried` is a phi of a loop's header. The variables of inner loops must have their evolutions.
Evolution evolution_of(const FlowGraph& graph, NodeId carried, Budget& budget);

}  // namespace ferry::profiler
