#include "server/worker/meters.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <span>

#include "vm/module/types.hpp"
#include "vm/offload/wire.pb.h"
#include "vm/support/error.hpp"

namespace ferry {
namespace {

static_assert(std::tuple_size_v<decltype(Gauge::by_outcome)> == wire::Result::Status_ARRAYSIZE);

std::span<std::atomic<uint32_t>> seats_of(Pool& pool, uint32_t count) {
  return std::span(pool.seats).first(std::min(count, Pool::max_seats));
}

std::atomic<uint32_t>* take_seat(Pool& pool, uint32_t count, uint32_t owner) {
  for (std::atomic<uint32_t>& seat : seats_of(pool, count)) {
    if (uint32_t free = 0; seat == 0 && seat.compare_exchange_strong(free, owner)) return &seat;
  }
  return nullptr;
}

void leave_seat(std::atomic<uint32_t>*& seat) {
  if (seat != nullptr) std::exchange(seat, nullptr)->store(0, std::memory_order_release);
}

void free_seats(Pool& pool, uint32_t count, uint32_t owner) {
  for (std::atomic<uint32_t>& seat : seats_of(pool, count)) {
    if (seat == owner) seat = 0;
  }
}

}  // namespace

void Gauge::count_call(int outcome, double seconds) {
  ++by_outcome.at(outcome);
  if (outcome == wire::Result::BUSY) return;
  ++by_time[status::call_time_bucket(seconds)];
  nanoseconds += static_cast<uint64_t>(seconds * 1e9);
}

void Gauge::add_to(status::Calls& calls) const {
  calls.done += by_outcome[wire::Result::DONE];
  calls.trapped += by_outcome[wire::Result::TRAP];
  calls.host_call += by_outcome[wire::Result::HOST_CALL];
  calls.abandoned += by_outcome[wire::Result::ABANDONED];
  calls.busy += by_outcome[wire::Result::BUSY];
  calls.seconds += static_cast<double>(nanoseconds) * 1e-9;
  for (size_t i = 0; i < by_time.size(); ++i) calls.by_time[i] += by_time[i];
  calls.bytes_received += bytes_received;
  calls.bytes_sent += bytes_sent;
}

Descriptor make_meter_file(size_t size) {
  Descriptor file(::memfd_create("ferry-meter", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_errno("cannot make shared memory");
  }
  return file;
}

Mapping map_meter_file(const Descriptor& file, size_t size) {
  return {size, PROT_READ | PROT_WRITE, file.get()};
}

void Allowance::reserve_memory(uint32_t pages) {
  const uint64_t wanted = limits_.fixed_bytes() + uint64_t{pages} * page_size;
  if (wanted <= gauge_.reserved_bytes) return;
  const uint64_t more = wanted - gauge_.reserved_bytes;
  uint64_t used = token_.bytes;
  do {
    if (used + more > limits_.token_bytes()) {
      fail("the program needs {} MiB, and would pass its token's memory quota of {} MiB",
           (wanted + (1 << 20) - 1) >> 20, limits_.token_bytes() >> 20);
    }
  } while (!token_.bytes.compare_exchange_weak(used, used + more));
  gauge_.reserved_bytes = wanted;
}

std::optional<std::string> Allowance::begin_call() {
  token_seat_ = take_seat(token_, limits_.token_calls(), limits_.worker());
  if (token_seat_ == nullptr) {
    return fmt::format("it is busy with {} calls, which is the quota", limits_.token_calls());
  }
  server_seat_ = take_seat(server_, limits_.server_calls(), limits_.worker());
  if (server_seat_ == nullptr) {
    end_call();
    return fmt::format("it is busy with {} calls", limits_.server_calls());
  }
  gauge_.in_call.store(1, std::memory_order_relaxed);
  return std::nullopt;
}

void Allowance::end_call() {
  gauge_.in_call.store(0, std::memory_order_relaxed);
  leave_seat(server_seat_);
  leave_seat(token_seat_);
}

void Allowance::release() {
  free_seats(server_, limits_.server_calls(), limits_.worker());
  free_seats(token_, limits_.token_calls(), limits_.worker());
  token_.bytes -= gauge_.reserved_bytes.exchange(0);
}

}  // namespace ferry
