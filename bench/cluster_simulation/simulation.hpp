// A simulated cluster whose nodes are the live server's Balancer. Only time, the jobs and the
// network are made up.
#pragma once

#include <cstdint>
#include <vector>

#include "server/cluster/balancer.hpp"

namespace ferry::cluster {

struct SimulatedJob {
  double arrival = 0;
  /// The index of the node that its device dials.
  size_t entry = 0;
  double work = 0;
  /// What the nodes believe it to be.
  double estimate = 0;
  /// Paid whenever it goes to a node, the first time too.
  double transfer_seconds = 0;
};

struct Scenario {
  /// Only `cores` and `speed` count.
  std::vector<NodeLoad> nodes;
  std::vector<SimulatedJob> jobs;
  /// Nodes see one another's figures as they were at the last multiple of this.
  double report_period = 0.25;
  /// Of a letter between nodes.
  double latency = 0.001;
};

struct SimulationResult {
  size_t finished = 0;
  size_t moves = 0;
  double makespan = 0;
};

/// The baselines get one dispatcher, so that their rotation is exact.
SimulationResult simulate(const Scenario& scenario, Policy policy);

/// Nodes and jobs drawn from the ranges of Table 1 of the ATLM paper (see docs/architecture.md).
/// The jobs arrive in the first second, each at any node, and are estimated to within 25%.
Scenario draw_scenario(size_t nodes, size_t jobs, uint64_t seed);

/// No schedule can end sooner than all the work over all the capacity.
double lower_bound(const Scenario& scenario);

}  // namespace ferry::cluster
