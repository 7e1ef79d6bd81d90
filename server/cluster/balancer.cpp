#include "server/cluster/balancer.hpp"

#include <algorithm>
#include <iterator>
#include <queue>

namespace ferry::cluster {
namespace {

/// Figures that come this long after an announcement are taken to include its job.
constexpr double announcement_lag = 0.01;
/// A job that has not come this long after it was due is no longer expected.
constexpr double expectation_seconds = 1;
constexpr double invitation_period = 0.1;

}  // namespace

Balancer::Balancer(const NodeLoad& self, const std::vector<NodeLoad>& peers,
                   BalancerOptions options)
    : self_(self),
      peers_(peers),
      options_(options),
      rotation_(options.policy == Policy::weighted_round_robin),
      random_(self.id) {}

NodeId Balancer::place_device(const Job& job, double now) {
  NodeId chosen = self_.id;
  if (options_.policy == Policy::atlm || self_.draining) {
    const std::vector<NodeLoad> others = choices();
    if (const NodeLoad* node = choose_node(load(now), others, job)) chosen = node->id;
  } else {
    std::vector<NodeLoad> nodes{self_};
    std::ranges::copy_if(peers_, std::back_inserter(nodes), [&](const NodeLoad& node) {
      return node.id != self_.id && !node.draining;
    });
    chosen = rotation_.next(nodes);
  }
  if (chosen == self_.id) {
    expect(job.work, 0, now);
  } else {
    announce(chosen, job, now);
  }
  return chosen;
}

void Balancer::arrive(CallId call, const Job& job, double now) {
  const bool placeable = (options_.policy == Policy::atlm && job.moves == 0) || self_.draining;
  if (placeable && move_if_better({call, job}, now)) return;
  waiting_.push_back({call, job});
  start_waiting(now);
}

void Balancer::leave(CallId call, double now) {
  const auto is_it = [&](const Call& other) { return other.id == call; };
  std::erase_if(waiting_, is_it);
  if (std::erase_if(running_, is_it) == 0) return;
  start_waiting(now);
  invite(now);
}

void Balancer::expect(double work, double seconds, double now) {
  expected_.push_back({self_.id, work, now + seconds + expectation_seconds});
}

void Balancer::fulfil() {
  if (!expected_.empty()) expected_.pop_front();
}

void Balancer::invited(NodeLoad guest, double now) {
  guest = with_promises(std::move(guest));
  // A busy node gets only calls that have never moved, so the rest keep their moves for idle ones.
  const unsigned move_limit = guest.free_cores() > 0 ? max_moves : 1;
  std::vector<double> starts;
  const NodeLoad here = plan(now, &starts);
  auto best = waiting_.end();
  double best_gain = 0;
  for (auto call = waiting_.begin(); call != waiting_.end(); ++call) {
    const double saved = gain(here, starts[call - waiting_.begin()], guest, call->job);
    if (call->job.moves < move_limit && saved > best_gain) {
      best = call;
      best_gain = saved;
    }
  }
  if (best == waiting_.end()) return;
  announce(guest.id, best->job, now);
  orders_.push_back({.kind = Order::Kind::move, .call = best->id, .node = guest.id});
  waiting_.erase(best);
}

void Balancer::tick(double now) {
  std::erase_if(expected_, [&](const Promise& job) { return job.time < now; });
  std::erase_if(sent_,
                [&](const Promise& job) { return job.time + 2 * expectation_seconds < now; });
  if (self_.draining) {
    for (const Call& call : std::exchange(waiting_, {})) {
      if (!move_if_better(call, now)) waiting_.push_back(call);
    }
  }
  start_waiting(now);
  const size_t taken = running_.size() + waiting_.size() + expected_.size();
  if (taken < self_.cores && now >= next_invitation_) invite(now);
}

NodeLoad Balancer::load(double now) const { return plan(now, nullptr); }

unsigned Balancer::busy_cores() const {
  unsigned cores = 0;
  for (const Call& call : running_) cores += call.job.parallel ? self_.cores : 1;
  return cores;
}

/// Deals the calls out to the cores, in the order in which they will run.
NodeLoad Balancer::plan(double now, std::vector<double>* starts) const {
  NodeLoad node = self_;
  node.running = running_.size();
  node.waiting = waiting_.size();
  node.expected = expected_.size();
  node.backlog = 0;
  node.heard_at = now;

  std::priority_queue free_at(std::greater<>(), std::vector<double>(node.cores));
  double on_all_cores = 0;
  const auto deal = [&](const Job& job) {
    const double start = free_at.top();
    const double delay = on_all_cores;
    node.backlog += job.work;
    if (job.parallel) {
      on_all_cores += run_time(node, job);
    } else {
      free_at.pop();
      free_at.push(start + run_time(node, job));
    }
    return start + delay;
  };
  for (const Call& call : running_) {
    Job rest = call.job;
    const double done = (now - call.started_at) / run_time(node, {1, rest.parallel});
    // A call that has outrun its estimate is likely to go on for a while.
    rest.work = std::max({rest.work - done, (done - rest.work) / 2, rest.work / 20});
    deal(rest);
  }
  for (const Call& call : waiting_) {
    const double start = deal(call.job);
    if (starts != nullptr) starts->push_back(start);
  }
  if (starts != nullptr) starts->push_back(free_at.top() + on_all_cores);
  for (const Promise& job : expected_) deal({job.work});
  node.wait = free_at.top() + on_all_cores;
  return node;
}

NodeLoad Balancer::with_promises(NodeLoad node) const {
  for (const Promise& job : sent_) {
    if (job.node == node.id && job.time + announcement_lag > node.heard_at) node.add(job.work);
  }
  return node;
}

std::vector<NodeLoad> Balancer::choices() {
  std::vector<const NodeLoad*> open;
  for (const NodeLoad& node : peers_) {
    if (node.id != self_.id && !node.draining) open.push_back(&node);
  }
  // The order is by chance too, which spreads ties.
  std::vector<NodeLoad> chosen;
  while (!open.empty() && chosen.size() < max_choices) {
    std::swap(open[random_() % open.size()], open.back());
    chosen.push_back(with_promises(*open.back()));
    open.pop_back();
  }
  return chosen;
}

bool Balancer::move_if_better(const Call& call, double now) {
  const std::vector<NodeLoad> others = choices();
  // A call that is here goes before those that are only expected.
  std::vector<double> starts;
  NodeLoad here = plan(now, &starts);
  here.wait = starts.back();
  const NodeLoad* node = choose_node(here, others, call.job);
  if (node == nullptr) return false;
  announce(node->id, call.job, now);
  orders_.push_back({.kind = Order::Kind::move, .call = call.id, .node = node->id});
  return true;
}

void Balancer::announce(NodeId node, const Job& job, double now) {
  sent_.push_back({node, job.work, now});
  orders_.push_back({.kind = Order::Kind::announce,
                     .node = node,
                     .work = job.work,
                     .seconds = job.rebuild_seconds});
}

void Balancer::start_waiting(double now) {
  // A queue only keeps calls ready to move. With nowhere to go they run at once, as on one server.
  const bool alone = std::ranges::all_of(
      peers_, [&](const NodeLoad& node) { return node.id == self_.id || node.draining; });
  auto held = std::ranges::count_if(
      running_, [&](const Call& call) { return now < call.started_at + options_.hold_seconds; });
  for (; !waiting_.empty() && (alone || std::cmp_less(held, self_.cores)); ++held) {
    Call& call = running_.emplace_back(waiting_.front());
    waiting_.pop_front();
    call.started_at = now;
    orders_.push_back({.kind = Order::Kind::start, .call = call.id});
  }
}

void Balancer::invite(double now) {
  next_invitation_ = now + invitation_period;
  const auto has_waiting = [](const NodeLoad& node) { return node.waiting > 0; };
  if (options_.policy != Policy::atlm || std::ranges::none_of(peers_, has_waiting)) return;
  const NodeLoad here = load(now);
  for (unsigned i = 0; i < std::max(here.free_cores(), 1U); ++i) {
    const double draw = static_cast<double>(random_() >> 11) * 0x1p-53;
    const NodeLoad* donor = choose_donor(here, peers_, draw);
    if (donor == nullptr) return;
    orders_.push_back({.kind = Order::Kind::invite, .node = donor->id});
  }
}

}  // namespace ferry::cluster
