// One node's part in balancing: its queue, and what to start, send away or ask for. It has no
// socket and no clock, so the live node and the simulator drive the same code. It never waits for
// another node, and acts on figures that may be a little old.
#pragma once

#include <deque>
#include <random>
#include <utility>

#include "server/cluster/placement.hpp"

namespace ferry::cluster {

enum class Policy : uint8_t { atlm, round_robin, weighted_round_robin };

using CallId = uint64_t;

/// Something for the balancer's owner to do.
struct Order {
  enum class Kind : uint8_t {
    start,     ///< Run `call`.
    move,      ///< Send `call` to `node`.
    announce,  ///< Tell `node` to expect `work` within `seconds`.
    invite,    ///< Give `node` our figures, and ask it for a waiting call.
  };
  Kind kind = Kind::start;
  CallId call = 0;
  NodeId node = 0;
  double work = 0;
  double seconds = 0;
};

struct BalancerOptions {
  Policy policy = Policy::atlm;
  /// After this long a call shares its core with the next, so that none can hold up the queue.
  double hold_seconds = 5;
};

class Balancer {
 public:
  /// A call is moved no more often than this, unless its node drains.
  static constexpr unsigned max_moves = 4;
  /// In a larger cluster a new job looks at this many nodes, drawn by chance: otherwise all nodes
  /// would send their jobs to the one that looked best a moment ago.
  static constexpr size_t max_choices = 16;

  /// `self` gives the node's id and capacity. `peers` holds the live nodes' latest figures, with or
  /// without this node's; the owner keeps both up to date, and they must outlive the balancer.
  Balancer(const NodeLoad& self, const std::vector<NodeLoad>& peers, BalancerOptions options);

  /// The node for a device that has just connected, whose first call is guessed to be `job`.
  NodeId place_device(const Job& job, double now);
  void arrive(CallId call, const Job& job, double now);
  /// The call has ended, or has been withdrawn from the queue. One that is not here is ignored.
  void leave(CallId call, double now);

  /// Another node has announced a job.
  void expect(double work, double seconds, double now);
  /// A device's first call is about to arrive, which was counted as expected.
  void fulfil();
  /// Another node has asked for a waiting call.
  void invited(NodeLoad guest, double now);
  /// To be called several times a second.
  void tick(double now);

  NodeLoad load(double now) const;
  /// The cores that the running calls can use.
  unsigned busy_cores() const;
  std::vector<Order> take_orders() { return std::exchange(orders_, {}); }

 private:
  struct Call {
    CallId id;
    Job job;
    double started_at = 0;
  };
  /// Work that is on its way to `node`.
  struct Promise {
    NodeId node;
    double work;
    double time;
  };

  /// `starts`, if given, gets the time until each waiting call starts, and until one more would.
  NodeLoad plan(double now, std::vector<double>* starts) const;
  NodeLoad with_promises(NodeLoad node) const;
  std::vector<NodeLoad> choices();
  bool move_if_better(const Call& call, double now);
  void announce(NodeId node, const Job& job, double now);
  void start_waiting(double now);
  void invite(double now);

  const NodeLoad& self_;
  const std::vector<NodeLoad>& peers_;
  BalancerOptions options_;
  Rotation rotation_;
  std::mt19937_64 random_;

  std::vector<Call> running_;
  std::deque<Call> waiting_;
  /// Coming here, each until its `time`.
  std::deque<Promise> expected_;
  /// Sent to others, each at its `time`.
  std::deque<Promise> sent_;
  double next_invitation_ = 0;
  std::vector<Order> orders_;
};

}  // namespace ferry::cluster
