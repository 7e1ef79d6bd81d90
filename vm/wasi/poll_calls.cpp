// The calls that wait: POSIX's poll, and WASI's poll_oneoff, which is also how a guest sleeps.
#include <sched.h>
#include <sys/ioctl.h>

#include <climits>

#include "vm/wasi/binding.hpp"
#include "vm/wasi/clock.hpp"
#include "vm/wasi/net/socket.hpp"

namespace ferry::wasi {
namespace {

constexpr uint32_t max_subscriptions = 2 * FileTable::max_open_files;

/// One subscription, in the host's terms.
struct Watch {
  Event event;
  uint64_t deadline = UINT64_MAX;  ///< On the monotonic clock.
  std::shared_ptr<OpenFile> file = nullptr;
};

uint64_t deadline_of(const Subscription& subscription) {
  constexpr uint16_t absolute = 1;
  const clockid_t clock = host_clock(subscription.clock_or_fd);
  require(clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME, ENOTSUP);
  uint64_t delay = subscription.timeout;
  if (subscription.clock_flags & absolute) delay -= std::min(delay, now(clock));
  const uint64_t start = now(CLOCK_MONOTONIC);
  return start + std::min(delay, UINT64_MAX - start);
}

/// A subscription that cannot be waited for is due at once, with its error.
Watch watch_of(Call& call, const Subscription& subscription) {
  require(subscription.type <= EventType::writable, EINVAL);
  Watch watch{{.user_data = subscription.user_data, .type = subscription.type}};
  try {
    if (subscription.type == EventType::clock) {
      watch.deadline = deadline_of(subscription);
    } else {
      watch.file = call.file(subscription.clock_or_fd, rights::poll);
    }
  } catch (const Failure& failure) {
    watch.event.error = guest_error(failure.code);
    watch.deadline = 0;
  }
  return watch;
}

Event file_event(Event event, const pollfd& polled) {
  constexpr uint64_t hung_up = 1;
  if (polled.revents & POLLERR) event.error = guest_error(EIO);
  if (polled.revents & POLLHUP) event.flags = hung_up;
  int available = 0;
  if ((polled.revents & POLLIN) && ::ioctl(polled.fd, FIONREAD, &available) == 0) {
    event.bytes = static_cast<uint64_t>(std::max(available, 0));
  }
  return event;
}

/// Waits once, and gives the events that are then due, which may be none.
std::vector<Event> wait_for_events(Call& call, const std::vector<Watch>& watches) {
  std::vector<pollfd> files;
  uint64_t deadline = UINT64_MAX;
  for (const Watch& watch : watches) {
    deadline = std::min(deadline, watch.deadline);
    if (!watch.file) continue;
    const short wanted = watch.event.type == EventType::readable ? POLLIN : POLLOUT;
    files.push_back({watch.file->descriptor.get(), wanted, 0});
  }
  call.wait(files, deadline - std::min(deadline, now(CLOCK_MONOTONIC)));

  const uint64_t time = now(CLOCK_MONOTONIC);
  std::vector<Event> events;
  auto polled = files.begin();
  for (const Watch& watch : watches) {
    if (watch.deadline <= time) events.push_back(watch.event);
    if (!watch.file) continue;
    if (polled->revents != 0) events.push_back(file_event(watch.event, *polled));
    ++polled;
  }
  return events;
}

void poll_oneoff(Call& call, Address subscriptions, Address output, uint32_t count,
                 Address result) {
  require(count > 0 && count <= max_subscriptions, EINVAL);
  call.forbid_restart();
  std::vector<Watch> watches;
  for (const Subscription& subscription : call.load_array<Subscription>(subscriptions, count)) {
    watches.push_back(watch_of(call, subscription));
  }
  std::vector<Event> events;
  while (events.empty()) events = wait_for_events(call, watches);
  const auto bytes = std::as_bytes(std::span(events));
  std::memcpy(call.output(output, bytes.size()).data(), bytes.data(), bytes.size());
  call.store(result, static_cast<uint32_t>(events.size()));
}

void sched_yield(Call& call) { call.unlocked(::sched_yield); }

/// The guest's struct pollfd.
struct PolledFile {
  int32_t fd;
  uint16_t wanted;
  uint16_t found;
};

/// The first five are wasi-libc's, and the others those of compiler/guest/include/poll.h.
struct PollBit {
  uint16_t guest;
  short host;
};
constexpr PollBit poll_bits[] = {{0x1, POLLIN},     {0x2, POLLOUT},     {0x1000, POLLERR},
                                 {0x2000, POLLHUP}, {0x4000, POLLNVAL}, {0x4, POLLPRI},
                                 {0x8, POLLRDHUP},  {0x10, POLLRDBAND}, {0x20, POLLWRBAND}};

/// Waits once, and gives the number of files that are ready.
uint32_t poll_once(Call& call, std::vector<PolledFile>& entries, uint64_t nanoseconds) {
  std::vector<std::shared_ptr<OpenFile>> held;
  std::vector<pollfd> polled;
  for (const PolledFile& entry : entries) {
    const auto fd = static_cast<uint32_t>(entry.fd);
    const auto& file = held.emplace_back(call.state().files.is_open(fd) ? call.file(fd) : nullptr);
    pollfd& host = polled.emplace_back(pollfd{-1, 0, 0});
    if (entry.fd < 0) continue;
    for (const PollBit bit : poll_bits) {
      if (entry.wanted & bit.guest) host.events = static_cast<short>(host.events | bit.host);
    }
    // The kernel answers POLLNVAL for a number that cannot be open.
    host.fd = file ? file->descriptor.get() : INT_MAX;
  }
  call.wait(polled, nanoseconds);
  uint32_t ready = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    entries[i].found = 0;
    if ((polled[i].revents & POLLIN) && !screen_datagrams(call, *held[i])) {
      polled[i].revents &= ~POLLIN;
    }
    for (const PollBit bit : poll_bits) {
      if (polled[i].revents & bit.host) entries[i].found |= bit.guest;
    }
    if (entries[i].found != 0) ++ready;
  }
  return ready;
}

void poll_files(Call& call, Address list, uint32_t count, uint64_t nanoseconds, Address result) {
  call.forbid_restart();
  require(count <= FileTable::max_open_files, EINVAL);
  auto entries = call.load_array<PolledFile>(list, count);
  const uint64_t start = now(CLOCK_MONOTONIC);
  uint32_t ready = 0;
  uint64_t waited = 0;
  do {
    ready = poll_once(call, entries, nanoseconds - waited);
    waited = now(CLOCK_MONOTONIC) - start;
  } while (ready == 0 && waited < nanoseconds);
  call.store_bytes(list, entries.data(), entries.size() * sizeof(PolledFile));
  call.store(result, ready);
}

}  // namespace

std::span<const Binding> posix_poll_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(poll_files)};
  return calls;
}

std::span<const Binding> poll_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(poll_oneoff),
                                      FERRY_WASI_BINDING(sched_yield)};
  return calls;
}

}  // namespace ferry::wasi
