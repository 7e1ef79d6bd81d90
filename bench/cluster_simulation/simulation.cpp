#include "bench/cluster_simulation/simulation.hpp"

#include <functional>
#include <limits>
#include <map>

namespace ferry::cluster {
namespace {

/// A node's id is its index, and a call's id is its job's.
class Simulation {
 public:
  Simulation(const Scenario& scenario, Policy policy)
      : scenario_(scenario), policy_(policy), nodes_(scenario.nodes), moves_(scenario.jobs.size()) {
    balancers_.reserve(nodes_.size());
    for (NodeLoad& node : nodes_) {
      node.id = balancers_.size();
      // As in the ATLM paper, a job has its core to itself until it ends.
      balancers_.emplace_back(node, board_,
                              BalancerOptions{policy, std::numeric_limits<double>::infinity()});
    }
    board_ = nodes_;
  }

  SimulationResult run() {
    after(0, [this] { report(); });
    for (CallId job = 0; job < scenario_.jobs.size(); ++job) {
      after(scenario_.jobs[job].arrival, [this, job] { connect(job); });
    }
    while (result_.finished < scenario_.jobs.size()) {
      auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
    result_.makespan = now_;
    return result_;
  }

 private:
  void after(double seconds, std::function<void()> event) {
    events_.emplace(now_ + seconds, std::move(event));
  }

  void report() {
    for (const NodeLoad& node : nodes_) board_[node.id] = balancers_[node.id].load(now_);
    for (const NodeLoad& node : nodes_) {
      balancers_[node.id].tick(now_);
      obey(node.id);
    }
    after(scenario_.report_period, [this] { report(); });
  }

  Job describe(CallId call) const {
    const SimulatedJob& job = scenario_.jobs[call];
    return {.work = job.estimate, .rebuild_seconds = job.transfer_seconds, .moves = moves_[call]};
  }

  void connect(CallId call) {
    const NodeId entry = policy_ == Policy::atlm ? scenario_.jobs[call].entry : 0;
    // A node knows nothing of a device's call before it comes, and takes it for a typical one.
    const NodeId node = balancers_[entry].place_device({describe(0).work}, now_);
    obey(entry);
    travel(call, node);
  }

  void travel(CallId call, NodeId node) {
    after(scenario_.latency + scenario_.jobs[call].transfer_seconds, [=, this] {
      balancers_[node].fulfil();
      balancers_[node].arrive(call, describe(call), now_);
      obey(node);
    });
  }

  void start(CallId call, NodeId node) {
    after(scenario_.jobs[call].work / nodes_[node].speed, [=, this] {
      ++result_.finished;
      balancers_[node].leave(call, now_);
      obey(node);
    });
  }

  void obey(NodeId node) {
    for (const Order& order : balancers_[node].take_orders()) {
      switch (order.kind) {
        case Order::Kind::start:
          start(order.call, node);
          break;
        case Order::Kind::move:
          ++moves_[order.call];
          ++result_.moves;
          travel(order.call, order.node);
          break;
        case Order::Kind::announce:
          after(scenario_.latency,
                [order, this] { balancers_[order.node].expect(order.work, order.seconds, now_); });
          break;
        case Order::Kind::invite:
          after(scenario_.latency, [donor = order.node, guest = balancers_[node].load(now_), this] {
            balancers_[donor].invited(guest, now_);
            obey(donor);
          });
          break;
      }
    }
  }

  const Scenario& scenario_;
  Policy policy_;
  std::vector<NodeLoad> nodes_;
  std::vector<NodeLoad> board_;
  std::vector<Balancer> balancers_;
  std::vector<unsigned> moves_;
  std::multimap<double, std::function<void()>> events_;
  double now_ = 0;
  SimulationResult result_;
};

}  // namespace

SimulationResult simulate(const Scenario& scenario, Policy policy) {
  return Simulation(scenario, policy).run();
}

Scenario draw_scenario(size_t nodes, size_t jobs, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto between = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
  };
  Scenario scenario;
  // Speed 1 is 1,000 MIPS.
  while (scenario.nodes.size() < nodes) {
    scenario.nodes.push_back(
        {.cores = static_cast<unsigned>(1 + random() % 3), .speed = between(0.512, 1.024)});
  }
  while (scenario.jobs.size() < jobs) {
    SimulatedJob job{between(0, 1), random() % nodes, between(5, 10)};
    job.estimate = job.work * between(0.75, 1.25);
    // The table gives no units. Files are taken to be in kB, and bandwidth in Mbit/s.
    const double bits = between(300, 5000) * 8e3;
    job.transfer_seconds = 0.01 + bits / (between(500, 1200) * 1e6);
    scenario.jobs.push_back(job);
  }
  return scenario;
}

double lower_bound(const Scenario& scenario) {
  double work = 0;
  double capacity = 0;
  for (const SimulatedJob& job : scenario.jobs) work += job.work;
  for (const NodeLoad& node : scenario.nodes) capacity += node.capacity();
  return work / capacity;
}

}  // namespace ferry::cluster
