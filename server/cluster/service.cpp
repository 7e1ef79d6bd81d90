#include "server/cluster/service.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cmath>
#include <random>

#include "common/base/channel.hpp"
#include "common/base/file.hpp"
#include "common/base/free_memory.hpp"
#include "common/base/local_socket.hpp"
#include "server/cluster/estimator.hpp"
#include "server/cluster/messages.hpp"
#include "server/cluster/nats_bus.hpp"
#include "server/cluster/turn.pb.h"

namespace ferry::cluster {
namespace {

constexpr double tick_seconds = 0.05;
constexpr double forecast_seconds = 0.25;
/// What it costs a device that has no mirror yet to greet another node.
constexpr double redirection_seconds = 0.005;
constexpr double twin_warning_seconds = 60;
constexpr size_t max_peers = 4096;
constexpr size_t max_listed_nodes = 32;
constexpr size_t max_request_bytes = 256;
/// A forecast remembers our own calls for about this long after they have ended.
constexpr double own_load_memory = 4;

std::string advertised(const ClusterOptions& options, const Address& listening) {
  const Address address = options.advertise.empty() ? listening : Address::parse(options.advertise);
  if (address.host == "0.0.0.0" || address.host == "::" || address.port == 0) {
    fail("devices cannot be sent to {}; give --advertise HOST:PORT, where they reach this node",
         address.text());
  }
  return address.text();
}

NatsServers nats_servers(const ClusterOptions& options) {
  NatsServers servers = NatsServers::parse(options.urls, options.insecure);
  // A wrong path should stop the start, and not only the connection.
  if (!options.ca_file.empty()) read_text(options.ca_file);
  servers.ca_file = options.ca_file;
  return servers;
}

}  // namespace

class ClusterService::Node {
 public:
  Node(const ClusterOptions& options, const Address& listening,
       std::function<CpuForecast()> forecast)
      : address_(advertised(options, listening)),
        options_(options),
        get_forecast_(std::move(forecast)),
        self_{.id = stable_hash(address_),
              .cores = options.cores != 0 ? options.cores : usable_processors(),
              .speed = measure_speed()},
        balancer_(self_, peers_, options.balancing),
        epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_) fail_errno("epoll_create1");
    if (std::isnan(options.silence_seconds)) fail("--node-timeout is not a number");
    const Lock lock(mutex_);
    bus_ = std::make_unique<NatsBus>(
        nats_servers(options), self_.id,
        NatsBus::Owner{[this] { return post(); },
                       [this](std::string_view text) { on_report(text); },
                       [this](std::string_view text) { on_message(text); }});
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
    spdlog::info("this node is {}, with {} cores of speed {:.2f}", address_, self_.cores,
                 self_.speed);
  }

  ~Node() {
    thread_ = {};
    // The bus's threads must find it gone before it begins to go.
    std::unique_lock lock(mutex_);
    const std::unique_ptr<NatsBus> bus = std::move(bus_);
    lock.unlock();
  }

  std::optional<std::string> place_device() {
    const Lock lock(mutex_);
    const NodeId node = balancer_.place_device(
        {.work = estimator_.typical_work(), .rebuild_seconds = redirection_seconds}, now());
    act();
    if (node == self_.id) return std::nullopt;
    ++devices_redirected_;
    return names_.at(node).address;
  }

  std::vector<std::string> nodes() const {
    const Lock lock(mutex_);
    return listed_nodes();
  }

  Descriptor connect(const std::string& module_digest) {
    auto [ours, theirs] = socket_pair(SOCK_STREAM);
    const Lock lock(mutex_);
    epoll_event event{EPOLLIN, {.u64 = ++last_worker_}};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, ours.get(), &event) != 0) fail_errno("epoll_ctl");
    Channel channel(std::move(ours));
    channel.limit_messages(max_request_bytes);
    workers_.emplace(last_worker_, Worker{std::move(channel), module_digest});
    return std::move(theirs);
  }

  void drain() {
    const Lock lock(mutex_);
    self_.draining = true;
    balancer_.tick(now());
    act();
  }

  status::Cluster figures() const {
    const Lock lock(mutex_);
    status::Cluster cluster{bus_->problem(), {}, devices_redirected_, calls_moved_};
    const auto add = [&](const NodeLoad& node, const std::string& address, double forecast) {
      cluster.nodes.push_back({address, node.id == self_.id, node.draining, node.cores, node.speed,
                               node.running, node.waiting, node.backlog / node.capacity(),
                               forecast});
    };
    add(balancer_.load(now()), address_, forecast_);
    for (const NodeLoad& peer : peers_) {
      add(peer, names_.at(peer.id).address, names_.at(peer.id).forecast);
    }
    return cluster;
  }

 private:
  using Lock = std::lock_guard<std::mutex>;

  /// One worker, which has at most one call. The call's id is the worker's.
  struct Worker {
    Channel channel;
    std::string module_digest;
    TurnRequest call = {};
    bool has_called = false;
    /// The edition of the list of nodes that its device has.
    uint64_t edition = 0;
  };

  /// What the balancer need not know of a peer.
  struct Name {
    std::string address;
    double forecast = 0;
  };

  double now() const { return seconds_since(started_); }

  void run(const std::stop_token& stop) {
    for (double next_tick = 0, next_forecast = 0; !stop.stop_requested();) {
      epoll_event events[64];
      const int count = ::epoll_wait(epoll_.get(), events, std::size(events),
                                     static_cast<int>(tick_seconds * 1000));
      std::optional<CpuForecast> forecast;
      if (now() >= next_forecast) {
        forecast = get_forecast_();
        next_forecast = now() + forecast_seconds;
      }
      const Lock lock(mutex_);
      for (int i = 0; i < count; ++i) serve(events[i].data.u64);
      if (forecast) consider(*forecast);
      if (now() < next_tick) continue;
      next_tick = now() + tick_seconds;
      forget_silent_peers();
      balancer_.tick(now());
      obey_orders();
    }
  }

  void serve(CallId id) {
    Worker& worker = workers_.at(id);
    try {
      worker.channel.move_bytes(POLLIN);
      for (TurnRequest request; worker.channel.take(request);) serve(id, worker, request);
    } catch (const Error&) {
      balancer_.leave(id, now());
      // A child that is being started may hold the socket too, so closing it is not enough.
      ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, worker.channel.socket(), nullptr);
      workers_.erase(id);
      act();
    }
  }

  void serve(CallId id, Worker& worker, const TurnRequest& request) {
    balancer_.leave(id, now());
    if (request.kind() == TurnRequest::ENTER) {
      enter(id, worker, request);
    } else if (request.kind() == TurnRequest::PASS) {
      worker.call.set_serial(request.serial());
      answer(worker, {});
    } else if (request.kind() == TurnRequest::FINISH) {
      estimator_.learn(code_id(worker.module_digest, worker.call.function()),
                       worker.call.operations(), request.cpu_seconds() * self_.speed,
                       request.cpu_seconds() > 1.3 * request.seconds() + 0.001);
      self_.code = estimator_.recent(max_reported_code);
    }
    act();
  }

  void enter(CallId id, Worker& worker, const TurnRequest& request) {
    worker.call = request;
    if (!std::exchange(worker.has_called, true)) balancer_.fulfil();
    Job job = estimator_.estimate(code_id(worker.module_digest, request.function()),
                                  request.operations());
    job.rebuild_seconds = bounded(request.rebuild_seconds(), 0, Estimator::max_work);
    job.moves = request.moves();
    balancer_.arrive(id, job, now());
  }

  /// A worker that leaves its socket's worth of answers unread is cut off, so none piles up here.
  void answer(Worker& worker, const std::string& go_to) try {
    TurnAnswer message;
    message.set_serial(worker.call.serial());
    message.set_go_to(go_to);
    if (std::exchange(worker.edition, edition_) != edition_) {
      for (const std::string& node : listed_nodes()) message.add_nodes(node);
    }
    worker.channel.send(message);
    if (!worker.channel.flushed()) ::shutdown(worker.channel.socket(), SHUT_RDWR);
  } catch (const Disconnected&) {
    // `serve` removes the worker when it reads the end of its channel.
  }

  /// After anything that may have changed this node's figures.
  void act() {
    obey_orders();
    bus_->changed();
  }

  void obey_orders() {
    for (const Order& order : balancer_.take_orders()) {
      switch (order.kind) {
        case Order::Kind::start:
          answer(workers_.at(order.call), {});
          recent_busy_cores_ = std::max<double>(recent_busy_cores_, balancer_.busy_cores());
          break;
        case Order::Kind::move:
          answer(workers_.at(order.call), names_.at(order.node).address);
          ++calls_moved_;
          break;
        case Order::Kind::announce:
          bus_->send(order.node, encode(Announcement{order.work, order.seconds}));
          break;
        case Order::Kind::invite:
          bus_->send(order.node, report());
          break;
      }
    }
  }

  /// The forecast includes our own calls, which the queue already accounts for.
  void consider(const CpuForecast& forecast) {
    recent_busy_cores_ = std::max<double>(
        balancer_.busy_cores(), recent_busy_cores_ * (1 - forecast_seconds / own_load_memory));
    if (forecast.cores <= 0) return;
    // A cgroup may allow fewer cores than the affinity mask, and either may change.
    if (options_.cores == 0) self_.cores = static_cast<unsigned>(std::ceil(forecast.cores));
    forecast_ = bounded(forecast.load, 0, 1e6);
    const double other_threads = forecast_ * forecast.cores - recent_busy_cores_;
    const double spare_cores = std::max(forecast.cores - self_.cores, 0.0);
    self_.outside_load = std::max(other_threads - spare_cores, 0.0) / self_.cores;
  }

  std::string report() const {
    return encode(NodeReport{address_, forecast_, balancer_.load(now()), instance_});
  }

  std::string post() const {
    const Lock lock(mutex_);
    return report();
  }

  void on_report(std::string_view text) {
    std::optional<Message> message = decode(text);
    if (!message || !std::holds_alternative<NodeReport>(*message)) return;
    const Lock lock(mutex_);
    NodeReport& heard = std::get<NodeReport>(*message);
    if (heard.load.id == self_.id) look_for_twin(heard);
    note_peer(heard);
  }

  /// The node that this one replaces may have left a report before our first, or still be draining.
  void look_for_twin(const NodeReport& heard) {
    if (heard.instance == instance_) {
      has_heard_self_ = true;
    } else if (has_heard_self_ && !heard.load.draining && now() >= next_twin_warning_) {
      next_twin_warning_ = now() + twin_warning_seconds;
      spdlog::warn(
          "another node also advertises {}, so the cluster takes the two for one; give each its "
          "own --advertise",
          address_);
    }
  }

  void on_message(std::string_view text) {
    std::optional<Message> message = decode(text);
    const Lock lock(mutex_);
    if (!message || !bus_) return;
    if (const auto* job = std::get_if<Announcement>(&*message)) {
      balancer_.expect(job->work, job->seconds, now());
    } else if (NodeReport& guest = std::get<NodeReport>(*message); note_peer(guest)) {
      balancer_.invited(guest.load, now());
    }
    act();
  }

  /// False if it is not taken as a peer.
  bool note_peer(NodeReport& report) {
    report.load.heard_at = now();
    auto peer = std::ranges::find(peers_, report.load.id, &NodeLoad::id);
    if (peer == peers_.end()) {
      if (report.load.id == self_.id || peers_.size() >= max_peers) return false;
      peer = peers_.emplace(peer);
      ++edition_;
      spdlog::info("node {} has joined", report.address);
    }
    *peer = report.load;
    names_[peer->id] = {report.address, report.forecast};
    return true;
  }

  void forget_silent_peers() {
    std::erase_if(peers_, [&](const NodeLoad& peer) {
      if (now() < peer.heard_at + options_.silence_seconds) return false;
      spdlog::info("node {} has fallen silent", names_.at(peer.id).address);
      names_.erase(peer.id);
      return true;
    });
  }

  std::vector<std::string> listed_nodes() const {
    std::vector<std::string> nodes{address_};
    for (const NodeLoad& peer : peers_) {
      if (nodes.size() < max_listed_nodes) nodes.push_back(names_.at(peer.id).address);
    }
    return nodes;
  }

  const Time started_ = Clock::now();
  const std::string address_;
  const uint32_t instance_ = std::random_device()();
  const ClusterOptions options_;
  const std::function<CpuForecast()> get_forecast_;

  mutable std::mutex mutex_;
  NodeLoad self_;
  bool has_heard_self_ = false;
  double next_twin_warning_ = 0;
  double forecast_ = 0;
  double recent_busy_cores_ = 0;
  std::vector<NodeLoad> peers_;
  std::map<NodeId, Name> names_;
  /// Rises when a node joins. Devices are not told of losses, which may only be NATS's.
  uint64_t edition_ = 0;
  Balancer balancer_;
  Estimator estimator_;
  std::map<CallId, Worker> workers_;
  CallId last_worker_ = 0;
  uint64_t devices_redirected_ = 0;
  uint64_t calls_moved_ = 0;

  Descriptor epoll_;
  std::unique_ptr<NatsBus> bus_;
  std::jthread thread_;
};

ClusterService::ClusterService(const ClusterOptions& options, const Address& listening,
                               std::function<CpuForecast()> forecast)
    : node_(std::make_unique<Node>(options, listening, std::move(forecast))) {}

ClusterService::~ClusterService() = default;

std::optional<std::string> ClusterService::place_device(bool placed) {
  return placed ? std::nullopt : node_->place_device();
}

std::vector<std::string> ClusterService::nodes() const { return node_->nodes(); }

Descriptor ClusterService::connect(const std::string& module_digest) {
  return node_->connect(module_digest);
}

void ClusterService::drain() { node_->drain(); }

status::Cluster ClusterService::figures() const { return node_->figures(); }

}  // namespace ferry::cluster
