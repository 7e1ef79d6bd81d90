#include "server/net/accounts.hpp"

#include "vm/support/error.hpp"

namespace ferry {

void Account::compile(Job job) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= max_waiting_compiles) {
    fail("it is busy with {} compiles for this token", waiting_.size());
  }
  waiting_.push_back(std::move(job));
  start_compiles();
}

void Account::start_compiles() {
  for (; compiling_ < quotas_.compiles && !waiting_.empty(); waiting_.pop_front()) {
    ++compiling_;
    compilers_([self = shared_from_this(), job = std::move(waiting_.front())] {
      job();
      const std::lock_guard lock(self->mutex_);
      --self->compiling_;
      self->start_compiles();
    });
  }
}

std::shared_ptr<Account> Accounts::of(const Token& token) {
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<Account> open = by_hash_[token.sha256].lock()) return open;
  std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
  auto account = std::make_shared<Account>(token.quotas.or_else(defaults_), compilers_);
  by_hash_[token.sha256] = account;
  return account;
}

}  // namespace ferry
