#include "vm/offload/policy/history.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace ferry {
namespace {

/// How much faster than the interpreter the server is taken to be until both have been timed.
constexpr double usual_speedup = 8;
/// A call that the server ran this much faster than the device was expected to was a shorter call.
constexpr double incredible_speedup = 2000;
/// A call that has run this much longer than the last ones is another call, and not a slow run.
constexpr double grown = 1.5;
/// How much of a short call is forgotten with each longer one.
constexpr double forgetting = 1.25;

/// Small numbers stand for themselves, since a recursion's cost can double with each step.
uint32_t magnitude(uint64_t number) { return number < 48 ? number : 48 + std::bit_width(number); }

}  // namespace

CallSize CallSize::of(const FunctionProfile& function, const FunctionType& type,
                      std::span<const Value> arguments, std::span<const uint8_t> memory,
                      bool refuted) {
  const std::optional<double> cost = estimate_cost(function, arguments, memory);
  CallSize size;
  size.exact = cost && !refuted;
  size.operations =
      std::clamp(cost ? *cost : foreseen_cost(function, arguments, memory), 1.0, 1e18);
  size.kind = std::ilogb(size.operations);
  if (size.exact) return size;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (type.parameters[i] == ValueType::i32 || type.parameters[i] == ValueType::i64) {
      size.kind = size.kind * 131 + magnitude(arguments[i].low);
    }
  }
  size.kind |= 1U << 31;
  return size;
}

void History::Kind::note_needed(double time, bool inferred) {
  if (time <= shortest_local * forgetting) shortest_inferred = inferred;
  // A time of zero would never be forgotten.
  shortest_local = shortest_local > 0 ? std::min(time, shortest_local * forgetting) : time;
}

Forecast History::forecast(const CallSize& size, double device_pace) const {
  Forecast call;
  call.exact = size.exact;
  const auto found = kinds.find(size.kind);
  const Kind* kind = found == kinds.end() ? nullptr : &found->second;
  if (kind != nullptr && kind->local.count > 0) {
    call.basis = kind->experienced ? Forecast::Basis::experience : Forecast::Basis::guess;
    call.local = kind->local.least() * size.operations;
    call.longest_local = kind->local.most() * size.operations;
  } else if (size.exact) {
    call.basis = Forecast::Basis::guess;
    call.local = call.longest_local = (pace > 0 ? pace : device_pace) * size.operations;
  }
  call.server = call.local / usual_speedup;
  call.server_guessed = kind == nullptr || kind->server.count == 0;
  if (!call.server_guessed) {
    call.server = kind->server.least() * size.operations;
    call.trips = kind->trips.least();
    call.bytes = kind->bytes.least();
    call.needs_cores = !kind->on_opencl;
    call.shortest_local = kind->shortest_local * size.operations;
    if (!kind->timed_locally())
      call.longest_unfinished = kind->longest_unfinished * size.operations;
  }
  return call;
}

void History::ran_locally(const CallSize& size, double seconds) {
  Kind& kind = kind_of(size);
  if (!kind.timed_locally()) kind.local = {};
  kind.experienced = true;
  kind.longest_unfinished = 0;
  kind.local.add(seconds / size.operations);
  kind.note_needed(seconds / size.operations, false);
  if (size.exact) pace = seconds / size.operations;
}

void History::ran_remotely(const CallSize& size, const RemoteCost& cost, double raced_seconds,
                           double device_pace) {
  const Forecast expected = forecast(size, device_pace);
  Kind& kind = kind_of(size);
  kind.on_opencl = cost.on_opencl;
  const double server_seconds = cost.server_seconds / (cost.on_opencl ? 1 : cost.slowdown);
  // The first call filled the mirror, which says little about the calls to come.
  const bool first = kind.server.count == 0;
  // Times from a crowded server scatter, so one of them must not count for much.
  const bool scattered = !first && !cost.on_opencl && cost.crowd_about;
  const double time = server_seconds / size.operations;
  kind.server.add(scattered ? std::lerp(kind.server.last(), time, 0.25) : time);
  if (kind.server.count == 2) kind.trips = kind.bytes = {};
  kind.trips.add(first ? 1 : cost.trips);
  kind.bytes.add(cost.bytes_received + (first ? 0 : cost.bytes_sent));

  if (time > 0 && raced_seconds > kind.shown_speedup * server_seconds) {
    // What the device was thought to need of the earlier calls was too little by as much.
    const double earlier = std::exchange(kind.shown_speedup, raced_seconds / server_seconds);
    if (kind.shortest_inferred) kind.shortest_local *= kind.shown_speedup / earlier;
  }
  kind.note_needed(time * kind.shown_speedup, true);

  const double scaled = server_seconds * usual_speedup;
  if (raced_seconds > 0) {
    const double unfinished = raced_seconds / size.operations;
    if (!kind.timed_locally() || raced_seconds > grown * expected.longest_local) {
      kind.longest_unfinished = std::max(kind.longest_unfinished, unfinished);
      if (!std::exchange(kind.experienced, true) || expected.local < 1.2 * raced_seconds) {
        kind.local = {};
        kind.local.add(std::max({1.2 * raced_seconds, scaled, expected.local}) / size.operations);
      }
    } else if (raced_seconds > expected.local) {
      kind.local.add(unfinished);
    }
  } else if (!size.exact && server_seconds * incredible_speedup < expected.local) {
    kind.local.add(scaled / size.operations);
  } else if (kind.local.count == 0) {
    kind.local.add(std::min(expected.local, server_seconds * incredible_speedup) / size.operations);
  }
}

History::Kind& History::kind_of(const CallSize& size) {
  if (kinds.size() >= max_kinds && !kinds.contains(size.kind)) kinds.clear();
  return kinds[size.kind];
}

}  // namespace ferry
