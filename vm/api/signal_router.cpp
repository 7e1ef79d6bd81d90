// Keeps a program's pending signals, and tells a thread that will take each.
#include "vm/api/signal_router.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <bit>

namespace ferry::api {

static_assert(std::atomic<SignalSet>::is_always_lock_free);

SignalRouter::SignalRouter() {
  for (uint32_t id = 0; id < ThreadSet::first_handler; ++id) receivers_[id].blocked = 0;
}

SignalRouter::~SignalRouter() {
  for (const Receiver& receiver : receivers_) {
    if (receiver.wake_file >= 0) ::close(receiver.wake_file);
  }
}

bool SignalRouter::is_blocked(int number, uint32_t target) const {
  for (uint32_t id = 0; id < receivers_.size(); ++id) {
    const bool is_meant = target == process ? !ThreadSet::is_helper(id) : id == target;
    if (is_meant && (receivers_[id].blocked & set_of(number)) == 0) return false;
  }
  return true;
}

bool SignalRouter::send(Signal signal, uint32_t target) {
  const SignalSet bit = set_of(signal.number);
  std::atomic<SignalSet>& pending = target == process ? pending_ : receivers_[target].pending;
  if ((pending & bit) != 0) return false;
  if (target == process) details_[signal.number] = std::bit_cast<uint64_t>(signal);
  pending |= bit;
  if (target == process) {
    route();
  } else {
    reroute(target);
  }
  return true;
}

void SignalRouter::discard(int number) {
  pending_ &= ~set_of(number);
  for (Receiver& receiver : receivers_) receiver.pending &= ~set_of(number);
}

/// OpenMP's helpers sleep between regions, so they take only what they ask for.
SignalSet SignalRouter::open_to(uint32_t id) const {
  const Receiver& receiver = receivers_[id];
  return receiver.awaited | (ThreadSet::is_helper(id) ? 0 : ~receiver.blocked);
}

SignalSet SignalRouter::due(uint32_t id) const {
  const Receiver& receiver = receivers_[id];
  return (receiver.pending & (receiver.awaited | ~receiver.blocked)) | (pending_ & open_to(id));
}

std::optional<Signal> SignalRouter::claim(uint32_t id, SignalSet wanted) {
  while (const SignalSet candidates = pending(id) & wanted) {
    const int number = std::countr_zero(candidates) + 1;
    const SignalSet bit = set_of(number);
    if ((receivers_[id].pending.fetch_and(~bit) & bit) != 0) {
      return Signal{static_cast<uint8_t>(number), true, SI_TKILL};
    }
    // The details are read first, since the next sender may change them once the bit is clear.
    if ((pending_ & bit) == 0) continue;
    const uint64_t details = details_[number];
    if ((pending_.fetch_and(~bit) & bit) != 0) return std::bit_cast<Signal>(details);
  }
  return std::nullopt;
}

void SignalRouter::reroute(uint32_t id) {
  if ((due(id) & receivers_[id].pending) != 0) tell(id);
  route();
}

void SignalRouter::reroute_all() {
  for (uint32_t id = 0; id < receivers_.size(); ++id) {
    if (due(id) != 0) tell(id);
  }
}

/// As on Linux, the main thread is the first choice.
void SignalRouter::route() {
  SignalSet left = pending_;
  for (uint32_t id = 0; left != 0 && id < receivers_.size(); ++id) {
    const SignalSet open = open_to(id);
    if ((left & open) != 0) tell(id);
    left &= ~open;
  }
}

void SignalRouter::tell(uint32_t id) const {
  const Receiver& receiver = receivers_[id];
  if (Thread* const runner = receiver.runner) runner->interrupt(Interrupt::signal);
  if (const int file = receiver.wake_file; file >= 0) ::eventfd_write(file, 1);
}

}  // namespace ferry::api
