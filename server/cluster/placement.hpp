// ATLM, as plain functions from the nodes' figures to a choice. Times are in seconds. Work is the
// time that one core of speed 1 would take.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace ferry::cluster {

using NodeId = uint64_t;
/// Stands for one function of one module. Zero is code that every node has.
using CodeId = uint32_t;

/// What a node tells the others.
struct NodeLoad {
  NodeId id = 0;
  unsigned cores = 1;
  double speed = 1;
  /// Threads for each core that other programs are forecast to run.
  double outside_load = 0;
  bool draining = false;

  unsigned running = 0;
  unsigned waiting = 0;
  /// Jobs that are on their way.
  unsigned expected = 0;
  /// The work that is left of all three.
  double backlog = 0;
  /// Until a core is free for one more job.
  double wait = 0;
  /// Functions that it has run lately, and so need not compile.
  std::vector<CodeId> code = {};

  /// By the clock of the node that holds these figures.
  double heard_at = 0;

  /// Work a second.
  double capacity() const { return cores * speed / (1 + outside_load); }
  unsigned free_cores() const;
  /// Counts a job that the figures do not show yet.
  void add(double work);
};

struct Job {
  double work = 0;
  /// It can use all of a node's cores.
  bool parallel = false;
  CodeId code = 0;
  /// What it takes to connect to another node and rebuild the mirror there.
  double rebuild_seconds = 0;
  unsigned moves = 0;
};

double run_time(const NodeLoad& node, const Job& job);

/// When the job would end if it left for `node` now.
double finish_time_after_move(const NodeLoad& node, const Job& job);

/// What a move to `there` saves a job that would start `here` after `wait`, less a margin for the
/// error of the estimates. A move is worth making if this is positive.
double gain(const NodeLoad& here, double wait, const NodeLoad& there, const Job& job);

/// The node that would finish a new job first, or null if that is `here`.
const NodeLoad* choose_node(const NodeLoad& here, std::span<const NodeLoad> others, const Job& job);

/// The node that `here` should ask for a waiting job, or null. A node below its fair share asks one
/// that is above, by chance in proportion to the excess, so that not all ask the same. A node with
/// a free core asks any that has a job waiting. `draw` is from [0, 1).
const NodeLoad* choose_donor(const NodeLoad& here, std::span<const NodeLoad> others, double draw);

/// The baselines: round robin, and round robin weighted by cores times speed.
class Rotation {
 public:
  explicit Rotation(bool weighted) : weighted_(weighted) {}
  /// `nodes` must not be empty.
  NodeId next(std::span<const NodeLoad> nodes);

 private:
  bool weighted_;
  std::map<NodeId, double> credit_;
};

}  // namespace ferry::cluster
