#include "server/cluster/nats_bus.hpp"

#include <spdlog/spdlog.h>

#include <atomic>
#include <memory>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "server/cluster/messages.hpp"
#include "server/cluster/nats_connection.hpp"

namespace ferry::cluster {
namespace {

using namespace std::chrono_literals;

constexpr const char* bucket = "ferry-nodes";
/// A report is posted at least this often, and on a change no more often than the second.
constexpr auto report_period = 250ms;
constexpr auto report_gap = 10ms;
/// JetStream forgets a report after this long.
constexpr std::chrono::nanoseconds report_life = 3s;
constexpr auto retry_delay = 500ms;
constexpr size_t max_unsent_messages = 4096;

std::string key_of(NodeId node) { return fmt::format("{:016x}", node); }
std::string subject_of(NodeId node) { return "ferry.letters." + key_of(node); }

Owned<jsCtx> open_jetstream(natsConnection* connection) {
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = patience_ms;
  return make("use JetStream", natsConnection_JetStream, jsCtx_Destroy, connection, &options);
}

/// A bucket that is there is taken as it is, so an operator can make one with replicas.
Owned<kvStore> open_bucket(jsCtx* jetstream) {
  if (kvStore* store = nullptr; js_KeyValue(&store, jetstream, bucket) == NATS_OK) {
    return {store, kvStore_Destroy};
  }
  kvConfig config;
  kvConfig_Init(&config);
  config.Bucket = bucket;
  config.History = 1;
  config.TTL = report_life.count();
  config.MaxValueSize = max_message_bytes;
  config.StorageType = js_MemoryStorage;
  return make("make the bucket (nats-server needs -js)", js_CreateKeyValue, kvStore_Destroy,
              jetstream, &config);
}

}  // namespace

/// One connection, with a thread for each of the two things that come in.
class NatsBus::Session {
 public:
  explicit Session(const NatsBus& bus)
      : bus_(bus),
        connection_(connect(bus.servers_)),
        jetstream_(open_jetstream(connection_.get())),
        store_(open_bucket(jetstream_.get())),
        watcher_(
            make("watch the bucket", kvStore_WatchAll, kvWatcher_Destroy, store_.get(), nullptr)),
        inbox_(make("subscribe", natsConnection_SubscribeSync, natsSubscription_Destroy,
                    connection_.get(), subject_of(bus.self_).c_str())),
        report_reader_([this] { read_reports(); }),
        message_reader_([this] { read_messages(); }) {}

  /// Closing ends the readers' waits.
  ~Session() { natsConnection_Close(connection_.get()); }

  void post(const std::string& report) {
    // Our own reports come back, so silence means that the watch is lost.
    if (Clock::now() > heard_at_.load() + report_life) fail("the bucket has fallen silent");
    check(kvStore_PutString(nullptr, store_.get(), key_of(bus_.self_).c_str(), report.c_str()),
          "post this node's report");
  }

  void send(NodeId node, const std::string& message) {
    check(
        natsConnection_PublishString(connection_.get(), subject_of(node).c_str(), message.c_str()),
        "write to a node");
  }

 private:
  bool open() const { return !natsConnection_IsClosed(connection_.get()); }

  void read_reports() {
    while (open()) {
      kvEntry* entry = nullptr;
      const natsStatus status = kvWatcher_Next(&entry, watcher_.get(), patience_ms);
      if (status != NATS_OK && status != NATS_TIMEOUT) std::this_thread::sleep_for(report_gap);
      if (entry == nullptr) continue;
      heard_at_ = Clock::now();
      bus_.owner_.on_report({static_cast<const char*>(kvEntry_Value(entry)),
                             static_cast<size_t>(kvEntry_ValueLen(entry))});
      kvEntry_Destroy(entry);
    }
  }

  void read_messages() {
    while (open()) {
      natsMsg* message = nullptr;
      const natsStatus status = natsSubscription_NextMsg(&message, inbox_.get(), patience_ms);
      if (status != NATS_OK && status != NATS_TIMEOUT) std::this_thread::sleep_for(report_gap);
      if (message == nullptr) continue;
      bus_.owner_.on_message(
          {natsMsg_GetData(message), static_cast<size_t>(natsMsg_GetDataLength(message))});
      natsMsg_Destroy(message);
    }
  }

  const NatsBus& bus_;
  Owned<natsConnection> connection_;
  Owned<jsCtx> jetstream_;
  Owned<kvStore> store_;
  Owned<kvWatcher> watcher_;
  Owned<natsSubscription> inbox_;
  std::atomic<Time> heard_at_ = Clock::now();
  std::jthread report_reader_;
  std::jthread message_reader_;
};

NatsBus::NatsBus(NatsServers servers, NodeId self, Owner owner)
    : servers_(std::move(servers)),
      self_(self),
      owner_(std::move(owner)),
      thread_([this] { run(); }) {}

NatsBus::~NatsBus() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void NatsBus::changed() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(changed_, true)) wake_.notify_one();
}

void NatsBus::send(NodeId node, std::string message) {
  const std::lock_guard lock(mutex_);
  if (!problem_.empty() || messages_.size() >= max_unsent_messages) return;
  messages_.emplace_back(node, std::move(message));
  wake_.notify_one();
}

std::string NatsBus::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

void NatsBus::run() {
  for (;;) {
    try {
      Session session(*this);
      set_problem({});
      return serve(session);
    } catch (const std::exception& error) {
      set_problem(fmt::format("NATS at {}: {}", servers_.shown, error.what()));
    }
    std::unique_lock lock(mutex_);
    if (wake_.wait_for(lock, retry_delay, [&] { return stopping_; })) return;
  }
}

/// Returns when the bus is destroyed.
void NatsBus::serve(Session& session) {
  Time posted_at = Clock::now() - report_period;
  for (std::unique_lock lock(mutex_); !stopping_;) {
    const Time due = posted_at + (changed_ ? report_gap : report_period);
    const bool posting = Clock::now() >= due;
    if (!posting && messages_.empty()) {
      wake_.wait_until(lock, due);
      continue;
    }
    const auto messages = std::exchange(messages_, {});
    if (posting) changed_ = false;
    lock.unlock();
    for (const auto& [node, message] : messages) session.send(node, message);
    if (posting) {
      posted_at = Clock::now();
      session.post(owner_.report());
    }
    lock.lock();
  }
}

void NatsBus::set_problem(std::string problem) {
  const std::lock_guard lock(mutex_);
  if (problem == problem_) return;
  problem_ = std::move(problem);
  messages_.clear();
  if (problem_.empty()) {
    spdlog::info("joined the cluster through NATS at {}", servers_.shown);
  } else {
    spdlog::warn("{}; carrying on alone", problem_);
  }
}

}  // namespace ferry::cluster
