// Keeps a program's pending signals, and tells a thread that will take each.
//
// A signal may be sent from a signal handler of the host's, so nothing here takes a lock. A sender
// marks the signal pending and then reads the masks. A thread changes its mask and then reads what
// is pending. So one of the two sees that a thread must be told.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "vm/api/signal_numbers.hpp"
#include "vm/api/thread_set.hpp"

namespace ferry::api {

/// What a siginfo_t will say.
struct Signal {
  uint8_t number = 0;
  bool from_guest = false;
  int16_t code = 0;
  uint32_t value = 0;
};

class SignalRouter {
 public:
  /// Stands for no thread in particular, in place of an id.
  static constexpr uint32_t process = UINT32_MAX;

  /// What senders see of a thread. Only that thread changes it, but for `pending`.
  struct Receiver {
    std::atomic<SignalSet> blocked = all_signals;
    /// What it takes although it is blocked, as in sigwait.
    std::atomic<SignalSet> awaited = 0;
    std::atomic<SignalSet> pending = 0;
    /// The thread itself, or the one that runs a handler for it.
    std::atomic<Thread*> runner = nullptr;
    /// An eventfd that ends its wait, or -1.
    std::atomic<int> wake_file = -1;
  };

  SignalRouter();
  SignalRouter(const SignalRouter&) = delete;
  SignalRouter& operator=(const SignalRouter&) = delete;
  ~SignalRouter();

  Receiver& receiver(uint32_t id) { return receivers_[id]; }

  /// Whether no thread that could take the signal would do so now.
  bool is_blocked(int number, uint32_t target) const;
  /// A signal that is pending already is merged with the new one, which gives false.
  bool send(Signal signal, uint32_t target);
  void discard(int number);

  /// What is pending for the thread or for the process.
  SignalSet pending(uint32_t id) const { return receivers_[id].pending | pending_; }
  /// Those of them that it would take now.
  SignalSet due(uint32_t id) const;
  /// Takes the lowest of `wanted` that is pending.
  std::optional<Signal> claim(uint32_t id, SignalSet wanted);

  /// Follows each change to a Receiver.
  void reroute(uint32_t id);
  /// Tells every thread again of what is due.
  void reroute_all();

 private:
  /// Those of the process's signals that a thread takes.
  SignalSet open_to(uint32_t id) const;
  void route();
  void tell(uint32_t id) const;

  std::atomic<SignalSet> pending_ = 0;
  /// Of those that are pending for the process, by number.
  std::array<std::atomic<uint64_t>, last_signal + 1> details_ = {};
  std::array<Receiver, ThreadSet::capacity> receivers_;
};

}  // namespace ferry::api
