#include "server/access/quota_ledger.hpp"

#include "common/base/error.hpp"
#include "common/wasm/types.hpp"

namespace ferry {
namespace {

constexpr double seconds_a_minute = 60;
constexpr double seconds_a_day = 86400;
/// A worker keeps the agreed copy of a memory and the one that its code runs on.
constexpr uint64_t copies = 2;
/// Smaller claims are not worth asking the kernel what is free.
constexpr uint64_t large_claim_bytes = 16 << 20;

uint64_t mebibytes_up(uint64_t bytes) { return (bytes + (1 << 20) - 1) >> 20; }

}  // namespace

void QuotaLedger::connect(const std::string& token, const Quotas& quotas, Time now) {
  const std::lock_guard lock(mutex_);
  Balance& balance = balances_[token];
  balance.quotas = quotas;
  balance.cpu_seconds.resize(static_cast<double>(quotas.cpu_seconds), seconds_a_day);
  balance.connections.resize(static_cast<double>(quotas.connections), seconds_a_minute);
  if (!balance.connections.take_one(now)) {
    fail("it is busy with {} connections a minute, which is the quota", quotas.connections);
  }
}

bool QuotaLedger::free_idle_seat(const Balance* owner) {
  for (Lease* lease : seated_) {
    if (owner != nullptr && lease->balance_ != owner) continue;
    if (Seat idle = Seat::idle; (*lease->stats_)->seat.compare_exchange_strong(idle, Seat::none)) {
      lease->leave_seat();
      return true;
    }
  }
  return false;
}

QuotaLedger::Lease::Lease(QuotaLedger& ledger, const std::string& token,
                          std::shared_ptr<Shared<WorkerStats>> stats)
    : ledger_(ledger), stats_(std::move(stats)) {
  const std::lock_guard lock(ledger_.mutex_);
  balance_ = &ledger_.balances_.at(token);
}

QuotaLedger::Lease::~Lease() {
  const std::lock_guard lock(ledger_.mutex_);
  leave_seat();
  balance_->bytes -= bytes_;
}

void QuotaLedger::Lease::reserve(uint64_t fixed_bytes, uint32_t pages) {
  const std::lock_guard lock(ledger_.mutex_);
  fixed_bytes_ = fixed_bytes;
  reserve_bytes(fixed_bytes_ + uint64_t{pages} * page_size);
}

control::Grant QuotaLedger::Lease::grant(const control::Claim& claim, Time now) {
  const std::lock_guard lock(ledger_.mutex_);
  control::Grant grant;
  try {
    if (claim.has_memory_pages()) {
      grant.set_memory_pages(reserve_ahead(claim.memory_pages()));
    } else {
      take_seat(now);
    }
  } catch (const Error& error) {
    grant.set_refusal(error.what());
  }
  return grant;
}

std::optional<std::string> QuotaLedger::Lease::audit(const WorkerUsage& usage, Time now) {
  const std::lock_guard lock(ledger_.mutex_);
  WorkerStats& stats = **stats_;
  balance_->cpu_seconds.add(usage.cpu_seconds, now);
  const bool overdrawn = balance_->cpu_seconds.room(now) <= 0;
  stats.must_ask = overdrawn ? 1 : 0;

  // The worker's word that a call has ended counts only while it could begin another.
  const bool seated = ledger_.seated_.contains(this);
  const uint64_t ended = stats.calls_ended;
  if (std::exchange(calls_ended_, ended) != ended && seated && !overdrawn) busy_seconds_ = 0;
  busy_seconds_ += seated && stats.seat != Seat::idle ? usage.seconds : usage.cpu_seconds;
  const uint64_t limit = balance_->quotas.call_seconds;
  if (busy_seconds_ > 2 * static_cast<double>(limit) + overtime_seconds) {
    return fmt::format("it went on long after the time limit of {} s", limit);
  }

  const uint64_t counted = (std::max(usage.bytes, free_worker_bytes) - free_worker_bytes) / copies;
  if (counted <= bytes_) return std::nullopt;
  if (balance_->bytes + counted - bytes_ > balance_->quotas.memory) {
    return fmt::format("it held {} MiB, and so passed its token's memory quota of {} MiB",
                       usage.bytes >> 20, balance_->quotas.memory >> 20);
  }
  balance_->bytes += counted - std::exchange(bytes_, counted);
  return std::nullopt;
}

void QuotaLedger::Lease::reserve_bytes(uint64_t bytes) {
  if (bytes <= bytes_) return;
  const uint64_t more = bytes - bytes_;
  if (balance_->bytes + more > balance_->quotas.memory) {
    fail("the program needs {} MiB, and would pass its token's memory quota of {} MiB",
         mebibytes_up(bytes), balance_->quotas.memory >> 20);
  }
  if (more >= large_claim_bytes) {
    if (const uint64_t free = ledger_.free_bytes_(); copies * more > free) {
      fail("the program needs {} MiB more of the server's memory, and {} MiB are free",
           mebibytes_up(copies * more), free >> 20);
    }
  }
  balance_->bytes += more;
  bytes_ = bytes;
}

/// A memory that grows page by page would ask each time, so it gets more while there is plenty.
uint32_t QuotaLedger::Lease::reserve_ahead(uint32_t pages) {
  pages = std::min(pages, max_memory_pages);
  reserve_bytes(fixed_bytes_ + uint64_t{pages} * page_size);
  const uint64_t ahead = std::min<uint64_t>(pages / 8, large_claim_bytes / page_size / 2);
  if (balance_->bytes + ahead * page_size > balance_->quotas.memory / 2) return pages;
  reserve_bytes(fixed_bytes_ + (pages + ahead) * page_size);
  return static_cast<uint32_t>(pages + ahead);
}

void QuotaLedger::Lease::take_seat(Time now) {
  leave_seat();
  (*stats_)->seat = Seat::none;
  const Quotas& quotas = balance_->quotas;
  if (balance_->cpu_seconds.room(now) <= 0) {
    fail("it is busy: the token has used its quota of {} s of CPU time a day", quotas.cpu_seconds);
  }
  if (balance_->seats >= quotas.calls && !ledger_.free_idle_seat(balance_)) {
    fail("it is busy with {} calls, which is the quota", quotas.calls);
  }
  if (ledger_.seated_.size() >= ledger_.server_calls_ && !ledger_.free_idle_seat(nullptr)) {
    fail("it is busy with {} calls", ledger_.server_calls_);
  }
  ledger_.seated_.insert(this);
  ++balance_->seats;
  (*stats_)->seat = Seat::in_call;
  busy_seconds_ = 0;
}

void QuotaLedger::Lease::leave_seat() { balance_->seats -= ledger_.seated_.erase(this); }

}  // namespace ferry
