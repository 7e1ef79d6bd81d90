#include "server/worker/device_line.hpp"

namespace ferry {

using namespace std::chrono_literals;

DeviceLine::DeviceLine(Descriptor socket, LoadBulletin& bulletin, std::function<void()> on_cancel)
    : channel_(std::move(socket)),
      bulletin_(bulletin),
      on_cancel_(std::move(on_cancel)),
      watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

bool DeviceLine::receive(wire::ToServer& message, int other, bool awaited) {
  const std::lock_guard lock(mutex_);
  while (!channel_.take(message)) {
    // A device whose large message is still on its way is waiting too.
    const bool beating = awaited || channel_.receiving();
    if (beating) beat();
    const Time deadline = beating ? last_sent_ + wire::heartbeat_interval : Clock::now() + 1h;
    if (!channel_.transfer(deadline, other) && Clock::now() < deadline) return false;
  }
  return true;
}

void DeviceLine::send(const wire::ToDevice& message) {
  const std::lock_guard lock(mutex_);
  write(message);
}

void DeviceLine::tell_load() {
  wire::ToDevice message;
  message.mutable_heartbeat();
  bulletin_.attach(message, true);
  send(message);
}

void DeviceLine::begin_call() {
  const std::lock_guard lock(mutex_);
  cancelled_ = false;
  early_pages_.reset();
  last_sent_ = Clock::now();
  in_call_ = called_lately_ = true;
}

std::optional<wire::Pages> DeviceLine::receive_pages() {
  const std::lock_guard lock(mutex_);
  for (listen(); !early_pages_ && !cancelled_; listen()) {
    beat();
    channel_.transfer(last_sent_ + wire::heartbeat_interval);
  }
  return std::exchange(early_pages_, std::nullopt);
}

void DeviceLine::end_call(wire::ToDevice& result) {
  const std::lock_guard lock(mutex_);
  in_call_ = false;
  bulletin_.attach(result);
  write(result);
}

/// It polls, so that a call pays nothing to wake it.
void DeviceLine::watch(const std::stop_token& stop) try {
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(called_lately_.exchange(in_call_) ? 5ms : 40ms);
    if (!in_call_) continue;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !in_call_) continue;
    beat();
    if (!early_pages_) channel_.transfer(Clock::now());
    listen();
  }
} catch (const Error&) {
  // Nobody is left to want the call, which may never end by itself.
  ::_exit(0);
}

/// Takes what has arrived during a call, up to the next pages.
void DeviceLine::listen() {
  for (wire::ToServer message; !early_pages_ && !cancelled_ && channel_.take(message);) {
    if (message.has_pages()) {
      early_pages_ = std::move(*message.mutable_pages());
    } else if (message.has_cancel()) {
      cancelled_ = true;
      on_cancel_();
    } else {
      fail("the device sent a message out of order");
    }
  }
}

void DeviceLine::write(const wire::ToDevice& message) {
  channel_.send(message);
  if (!channel_.flushed() && !channel_.flush(Clock::now() + 10min)) {
    throw Disconnected("the device stopped reading");
  }
  last_sent_ = Clock::now();
}

void DeviceLine::beat() {
  if (Clock::now() < last_sent_ + wire::heartbeat_interval) return;
  wire::ToDevice message;
  message.mutable_heartbeat();
  bulletin_.attach(message);
  write(message);
}

}  // namespace ferry
