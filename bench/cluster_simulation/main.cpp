// ferry-simulate-cluster: prints simulated makespans under ATLM and its two baselines.
#include <fmt/core.h>

#include "bench/cluster_simulation/simulation.hpp"

namespace ferry::cluster {
namespace {

void print_row(size_t nodes, size_t jobs, int seeds) {
  double rotation = 0;
  double weighted = 0;
  double atlm = 0;
  double bound = 0;
  double moves = 0;
  int wins = 0;
  for (int seed = 1; seed <= seeds; ++seed) {
    const Scenario scenario = draw_scenario(nodes, jobs, seed);
    const double plain = simulate(scenario, Policy::round_robin).makespan;
    const double by_weight = simulate(scenario, Policy::weighted_round_robin).makespan;
    const SimulationResult ours = simulate(scenario, Policy::atlm);
    rotation += plain / seeds;
    weighted += by_weight / seeds;
    atlm += ours.makespan / seeds;
    bound += lower_bound(scenario) / seeds;
    moves += static_cast<double>(ours.moves) / static_cast<double>(jobs) / seeds;
    wins += ours.makespan < std::min(plain, by_weight) ? 1 : 0;
  }
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.2f} | {} of {} |\n", nodes, jobs,
             rotation, weighted, atlm, bound, moves, wins, seeds);
}

}  // namespace
}  // namespace ferry::cluster

int main() {
  fmt::print(
      "Simulated: seconds until the last job ends, as a mean over seeded draws.\n\n"
      "| Nodes | Jobs | Round robin | Weighted | ATLM | Lower bound | Moves a job | ATLM first |\n"
      "| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  for (size_t jobs = 50; jobs <= 250; jobs += 50) ferry::cluster::print_row(10, jobs, 100);
  for (const size_t jobs : {5000, 25000}) ferry::cluster::print_row(1000, jobs, 3);
}
