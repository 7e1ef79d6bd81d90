// Intercepts the candidates' calls, and runs each as its plan says.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "vm/offload/client/candidate.hpp"
#include "vm/offload/client/connection_thread.hpp"
#include "vm/offload/client/local_server.hpp"
#include "vm/offload/client/offloader.hpp"
#include "vm/offload/policy/costs_file.hpp"
#include "vm/runtime/instance.hpp"

namespace ferry {

class Offloader::Engine final : public Interceptor {
 public:
  Engine(std::shared_ptr<const Module> module, OffloadOptions options);
  ~Engine() override;

  bool offloads() const { return connection_.has_value(); }
  void attach(Instance& instance);
  void keep_private(ByteSpan bytes);
  void release_private(ByteSpan bytes);
  void keep_until_touched(ByteSpan bytes);
  Report finish();

  Trap intercept(Thread& thread, uint32_t function, std::span<const Value> arguments,
                 std::span<Value> results) override;
  void before_effect(Thread& thread) override;

 private:
  struct Call {
    Thread& thread;
    Candidate& candidate;
    std::span<const Value> arguments;
    std::span<Value> results;
    CallFacts facts;
    ExpectedPages pages = {};
    Decision decision = {};
    /// Set if the call is watched: whether its pages are sampled with compression.
    std::optional<bool> watched = {};
    Journal::Log log = {};
  };

  void start_link(const Address& address);
  void take_profile(Profile profile);
  void install_candidates();
  void detach();

  Plan plan(Call& call);
  void await_connection(const Thread& thread, Time limit);
  Conditions conditions() const;
  bool can_offload(Call& call);
  PageCounts expect_pages(Call& call);

  Trap run_body(Call& call);
  Trap run_here(Call& call);
  void note_local(Call& call, Time start, std::optional<UndoCost> undo = {});
  Trap transact(Call& call, Plan plan);
  Request begin(Call& call, const Plan& plan);
  Journal::Terms terms_for(Call& call, const Plan& plan, Time start) const;
  bool lead(const std::shared_ptr<PendingCall>& pending, double patience);
  void clear_race_lost(Thread& thread);
  void set_globals(Thread& thread, std::span<const Value> values) const;
  bool apply(Call& call, PendingCall& pending, double raced_seconds);
  void collect_pendings();

  std::shared_ptr<const Module> module_;
  const OffloadOptions options_;
  const wire::MutableGlobals globals_;
  /// What keeps every call on the device, or empty.
  std::string obstacle_;
  LearnedCosts costs_;
  /// No two devices' clocks agree to the nanosecond.
  Policy policy_{static_cast<uint32_t>(Clock::now().time_since_epoch().count()),
                 options_.mode == OffloadMode::always};

  /// Guards the next three until the candidates are installed.
  std::mutex setup_mutex_;
  Instance* instance_ = nullptr;
  std::optional<Profile> profile_;
  std::vector<std::unique_ptr<Candidate>> candidates_;  ///< By function index.

  std::mutex effect_mutex_;
  std::vector<Thread*> stopped_threads_;

  std::optional<Journal> journal_;
  std::optional<Link> link_;
  std::optional<ExchangeContext> context_;
  std::optional<LocalServer> local_server_;
  std::optional<ConnectionThread> connection_;
};

}  // namespace ferry
