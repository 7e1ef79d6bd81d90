// What each token's programs are using now.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "server/net/options.hpp"
#include "server/net/tokens.hpp"

namespace ferry {

using Job = std::function<void()>;
/// Runs a job on one of the threads that compile.
using Enqueue = std::function<void(Job)>;

/// Thread-safe. It lasts as long as the token has a program or a compile.
class Account : public std::enable_shared_from_this<Account> {
 public:
  static constexpr size_t max_waiting_compiles = 1024;

  /// All of `quotas` are set.
  Account(const Quotas& quotas, Enqueue compilers)
      : quotas_(quotas), compilers_(std::move(compilers)) {}

  const Quotas& quotas() const { return quotas_; }

  /// The job, which must not throw, waits while the token has its quota of compiles. Throws Error
  /// if too many are waiting.
  void compile(Job job);

 private:
  void start_compiles();

  const Quotas quotas_;
  const Enqueue compilers_;

  std::mutex mutex_;
  std::deque<Job> waiting_;
  uint64_t compiling_ = 0;
};

/// Thread-safe.
class Accounts {
 public:
  /// `defaults` are all set.
  Accounts(const Quotas& defaults, Enqueue compilers)
      : defaults_(defaults), compilers_(std::move(compilers)) {}

  std::shared_ptr<Account> of(const Token& token);

 private:
  const Quotas defaults_;
  const Enqueue compilers_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Account>> by_hash_;
};

}  // namespace ferry
