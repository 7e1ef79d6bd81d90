// Who is connected: the one place that counts devices, shows them, and can send them away.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "server/net/tokens.hpp"
#include "server/worker/meters.hpp"
#include "vm/offload/clock.hpp"

namespace ferry {

/// Thread-safe, and must outlive its tickets.
class Roster {
  struct Entry {
    uint32_t number = 0;
    std::string peer;
    /// Shutting this socket down ends the visit.
    Descriptor line;
    Time since = Clock::now();
    Token token = {};
    std::string module = {};
    std::shared_ptr<Shared<Gauge>> gauge = {};
  };
  using Entries = std::list<Entry>;

 public:
  /// Connections that have not shown a token yet. Past this, the oldest is dropped, so that silent
  /// ones cannot keep a device out.
  static constexpr size_t max_strangers = 1024;

  /// One connection's place on the roster, until it is destroyed.
  class Ticket {
   public:
    /// `socket` stays the caller's. Throws Error.
    Ticket(Roster& roster, std::string peer, int socket);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    const std::string& peer() const { return entry_->peer; }
    /// Not zero, and nobody else's.
    uint32_t number() const { return entry_->number; }
    /// Whether the roster has ended the visit.
    bool cut_off() const;

    /// Throws Error if the server is draining or full, or the token has `max_programs`.
    void admit(const Token& token, uint64_t max_programs, std::string module);
    /// The device has a worker now, and shutting `control` down ends the visit.
    void house(std::shared_ptr<Shared<Gauge>> gauge, int control);

   private:
    Roster& roster_;
    Entries::iterator entry_;
    Entries* home_;
  };

  explicit Roster(size_t max_devices);

  /// Admits nobody from now on, and makes `drain_signal` readable.
  void drain();
  int drain_signal() const { return drain_signal_.get(); }
  size_t device_count();

  /// The name of each token in use, by its hash.
  std::map<std::string, std::string> tokens_in_use();
  /// Ends the visits of the token with this hash.
  void expel(const std::string& sha256);

  /// All but the address, the sandbox and the compiles.
  status::Hosting figures();

  std::atomic<uint64_t> refused = 0;
  std::atomic<uint64_t> workers_failed = 0;

 private:
  const size_t max_devices_;
  const Descriptor drain_signal_;

  std::mutex mutex_;
  Entries strangers_;
  Entries devices_;
  uint32_t last_number_ = 0;
  bool draining_ = false;
  uint64_t admitted_ = 0;
  status::Calls departed_;
};

}  // namespace ferry
