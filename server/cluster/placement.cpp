#include "server/cluster/placement.hpp"

#include <algorithm>
#include <limits>

namespace ferry::cluster {
namespace {

/// For a node to fetch a module and compile one of its functions.
constexpr double compile_seconds = 0.5;
/// The part of its time that a move must save a job. Work and speeds are only estimates.
constexpr double margin = 0.15;

}  // namespace

unsigned NodeLoad::free_cores() const {
  return cores - std::min(cores, running + waiting + expected);
}

void NodeLoad::add(double work) {
  const bool was_full = free_cores() == 0;
  ++expected;
  backlog += work;
  if (was_full) {
    wait += work / capacity();
  } else if (free_cores() == 0) {
    wait = std::min(backlog, work * cores) / capacity();
  }
}

double run_time(const NodeLoad& node, const Job& job) {
  if (job.parallel) return job.work / node.capacity();
  const double own_load = std::min((node.running + 1.0) / node.cores, 1.0);
  return job.work / node.speed * std::max(node.outside_load + own_load, 1.0);
}

double finish_time_after_move(const NodeLoad& node, const Job& job) {
  const bool compiled = job.code == 0 || std::ranges::count(node.code, job.code) > 0;
  // The queue there shrinks meanwhile, but a move also costs the device and the link their time.
  return job.rebuild_seconds + (compiled ? 0 : compile_seconds) + node.wait + run_time(node, job);
}

double gain(const NodeLoad& here, double wait, const NodeLoad& there, const Job& job) {
  if (there.draining) return 0;
  // Longer than any job, but finite, so that the other nodes can still be ranked.
  const double finish = here.draining ? 1e9 : (1 - margin) * (wait + run_time(here, job));
  return finish - finish_time_after_move(there, job);
}

const NodeLoad* choose_node(const NodeLoad& here, std::span<const NodeLoad> others,
                            const Job& job) {
  const NodeLoad* best = nullptr;
  double best_gain = 0;
  for (const NodeLoad& node : others) {
    if (const double saved = gain(here, here.wait, node, job); saved > best_gain) {
      best = &node;
      best_gain = saved;
    }
  }
  return best;
}

const NodeLoad* choose_donor(const NodeLoad& here, std::span<const NodeLoad> others, double draw) {
  double backlog = here.backlog;
  double capacity = here.capacity();
  for (const NodeLoad& node : others) {
    if (node.id == here.id) continue;
    backlog += node.backlog;
    capacity += node.capacity();
  }
  const auto excess = [&](const NodeLoad& node) {
    return node.backlog - backlog * node.capacity() / capacity;
  };
  const bool idle = here.free_cores() > 0;
  if (here.draining || (!idle && excess(here) >= 0)) return nullptr;

  const auto weight = [&](const NodeLoad& node) {
    if (node.id == here.id || node.waiting == 0) return 0.0;
    return std::max(excess(node), idle ? 1e-6 : 0.0);
  };
  double total = 0;
  for (const NodeLoad& node : others) total += weight(node);
  if (total == 0) return nullptr;
  double left = draw * total;
  for (const NodeLoad& node : others) {
    if ((left -= weight(node)) < 0) return &node;
  }
  return nullptr;
}

// Each node earns its weight at every turn, and the richest is chosen and pays for all. That
// spreads a heavy node's turns out evenly.
NodeId Rotation::next(std::span<const NodeLoad> nodes) {
  NodeId richest = 0;
  double most = -std::numeric_limits<double>::infinity();
  double total = 0;
  for (const NodeLoad& node : nodes) {
    const double weight = weighted_ ? node.cores * node.speed : 1;
    total += weight;
    if (const double credit = credit_[node.id] += weight; credit > most) {
      richest = node.id;
      most = credit;
    }
  }
  credit_[richest] -= total;
  return richest;
}

}  // namespace ferry::cluster
