// Sees every first write to the device's memory, and keeps the undo log that makes a call a
// transaction.
//
// While a transaction is open, the tracker and `snapshot` show memory as it was at its start,
// though the call may be running on the device. So another thread can serve the same call to a
// server.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "vm/interpreter/memory.hpp"
#include "vm/interpreter/thread.hpp"
#include "vm/offload/tracker.hpp"

namespace ferry {

class Journal : public WriteObserver {
 public:
  /// Names a transaction. Never zero.
  using Ticket = uint32_t;

  /// An undo log and a staged result may hold `limit` bytes together.
  Journal(const Module& module, uint64_t limit);
  ~Journal() override;

  /// `memory` is in its initial state, all watched, and outlives the journal.
  void attach(Memory& memory);

  // For the thread that makes the call, while no other runs guest code.

  /// Writes to `dead` will not be undone.
  Ticket begin(ByteSpan dead);
  /// Puts memory back as it was at `begin`. The transaction stays open.
  void roll_back();
  /// Closes the transaction, keeping what the device has written.
  void end();
  /// Writes a server's patches, which have been checked, and closes the transaction. Nothing may
  /// be left to roll back. False, with nothing done, if the memory cannot grow so far.
  bool apply(uint32_t memory_pages, std::span<const std::string> patches);
  void keep_private(ByteSpan bytes);

  // For any thread.

  bool open() const { return ticket_.load(std::memory_order_relaxed) != 0; }
  bool open(Ticket ticket) const { return ticket_ == ticket; }
  /// As `end`, unless `stop` came first, which gives false.
  bool settle_here();
  /// As `settle_here`, for one transaction.
  void settle_here(Ticket ticket);
  /// If the transaction is still open, interrupts `thread` with Interrupt::race_lost. Only that
  /// thread can then close it.
  bool stop(Ticket ticket, Thread& thread);
  /// Counts a part of a result against the limit. False if it does not fit.
  bool stage(Ticket ticket, size_t bytes);
  /// Whether the latest transaction met the limit.
  bool overflowed() const { return overflowed_; }
  /// How many pages the latest transaction copied.
  size_t pages_logged() const { return pages_logged_; }

  /// `tracker` and `snapshot` need this lock.
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }
  Tracker& tracker() { return tracker_; }
  const uint8_t* snapshot(uint32_t page) const;
  /// Where the memory lay at `begin`. Only `snapshot` has its bytes as they were.
  std::span<const uint8_t> extent() const {
    return {memory_->data(), size_t{start_pages_} * page_size};
  }

  void before_write(uint32_t page) override;

 private:
  uint8_t* bytes_of(uint32_t page) const { return memory_->data() + size_t{page} * sync_page_size; }
  void rewatch();
  void close();

  std::mutex mutex_;
  Memory* memory_ = nullptr;
  Tracker tracker_;
  std::vector<uint32_t> unwatched_;

  std::atomic<Ticket> ticket_ = 0;
  Ticket last_ticket_ = 0;
  bool stopped_ = false;
  ByteSpan dead_;
  uint32_t start_pages_ = 0;
  /// Null stands for a page of zeroes.
  std::unordered_map<uint32_t, std::unique_ptr<PageBytes>> undo_;
  const uint64_t limit_;
  uint64_t held_ = 0;
  std::atomic<bool> overflowed_ = false;
  std::atomic<size_t> pages_logged_ = 0;
};

}  // namespace ferry
