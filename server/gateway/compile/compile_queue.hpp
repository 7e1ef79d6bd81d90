// The threads that compile, and the compiles that wait for them. compile_policy.hpp has the order.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/event.hpp"
#include "server/gateway/compile/compile_policy.hpp"

namespace ferry {

/// Thread-safe, and must outlive its claims.
class CompileQueue {
  struct Job;

 public:
  /// For each token.
  static constexpr size_t max_waiting = 1024;

  /// Must not throw. False if it was stopped before it was done; it is then run again if needed.
  using Work = std::function<bool(const std::stop_token&)>;

  /// Equal keys stand for the same work.
  struct Key {
    std::string token;
    std::string program;
    uint32_t function;
  };

  /// While one lives, somebody waits for the compile. Without any, a compile that has not started
  /// is dropped, and one that has goes on only while its slot is not needed.
  class Claim {
   public:
    Claim(CompileQueue& queue, std::shared_ptr<Job> job) : queue_(queue), job_(std::move(job)) {}
    Claim(Claim&&) = default;
    ~Claim();

    bool done() const;
    /// Sets the event once the compile is done.
    void signal(std::shared_ptr<const Event> event);

   private:
    CompileQueue& queue_;
    std::shared_ptr<Job> job_;
  };

  explicit CompileQueue(unsigned slots);

  /// Nothing unless this compile is waiting or running.
  std::optional<Claim> join(const Key& key);
  /// Joins the compile, or else adds it. Throws Error if the token has too many waiting.
  Claim submit(const Key& key, uint64_t quota, Work work);
  /// The compiles that are waiting or running.
  size_t size() const;

 private:
  std::shared_ptr<Job> find(const Key& key) const;
  Claim claim(std::shared_ptr<Job> job);
  void release(const std::shared_ptr<Job>& job);
  void send_to_back(const Job& served);
  void dispatch();
  void work_until(const std::stop_token& stop);

  const unsigned slots_;
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<Job>> line_;
  /// Those that have a slot, until a thread takes them.
  std::deque<std::shared_ptr<Job>> starting_;
  uint64_t starts_ = 0;
  std::condition_variable_any has_start_;
  std::vector<std::jthread> threads_;
};

}  // namespace ferry
