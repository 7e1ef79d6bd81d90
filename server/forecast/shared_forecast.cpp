#include "server/forecast/shared_forecast.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <new>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/protocol/wire.pb.h"

namespace ferry {
namespace {

/// In the units of wire::Load.
struct Entry {
  std::atomic<int32_t> step, cores, now, mean, slope, devices;
  std::atomic<uint32_t> sampled_at;
};

/// An entry is not written again until several more have been, so readers need no lock.
struct Page {
  std::atomic<uint32_t> posted;
  std::array<Entry, 64> entries;
};

Page& page_in(const Mapping& mapping) {
  return *std::launder(reinterpret_cast<Page*>(mapping.data()));
}

int32_t rounded(double value) {
  return static_cast<int32_t>(std::lround(std::clamp(value, -1e9, 1e9)));
}

/// It wraps, which does a difference no harm.
uint32_t milliseconds_of(Time time) {
  return static_cast<uint32_t>(time.time_since_epoch() / std::chrono::milliseconds(1));
}

}  // namespace

ForecastPublisher::ForecastPublisher()
    : file_(::memfd_create("ferry-load", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (!file_ || ::ftruncate(page(), sizeof(Page)) != 0) fail_errno("memfd_create");
  page_ = Mapping(sizeof(Page), PROT_READ | PROT_WRITE, page());
  new (page_.data()) Page();
  if (::fcntl(page(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    fail_errno("cannot seal the load forecast's page");
  }
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) fail_errno("pipe");
  signatures_ = Descriptor(ends[0]);
  tally_ = Descriptor(ends[1]);
}

void ForecastPublisher::post(const ServerLoad& load) {
  Page& page = page_in(page_);
  Entry& entry = page.entries[(page.posted + 1) % page.entries.size()];
  entry.step = rounded(load.step * 1000);
  entry.cores = std::max(rounded(load.cores * 100), 1);
  entry.now = rounded(std::max(load.now, 0.0) * 100);
  entry.mean = rounded(std::max(load.mean, 0.0) * 100);
  entry.slope = rounded(load.slope * 1000);
  entry.devices = rounded(load.devices);
  entry.sampled_at = milliseconds_of(Clock::now() - from_seconds(load.age));
  ++page.posted;
}

uint32_t ForecastPublisher::count_readers() {
  std::array<char, 65536> marks;
  return std::max<ssize_t>(::read(signatures_.get(), marks.data(), marks.size()), 0);
}

ForecastReader::ForecastReader(Descriptor page, Descriptor tally)
    : page_(sizeof(Page), PROT_READ, page.get()), tally_(std::move(tally)) {}

void ForecastReader::attach(wire::ToDevice& message, bool asked) {
  const Page& page = page_in(page_);
  const std::lock_guard lock(mutex_);
  const uint32_t posted = page.posted;
  if (std::exchange(passed_on_, posted) != posted) {
    // If the pipe is full, the count is high enough.
    [[maybe_unused]] const ssize_t written = ::write(tally_.get(), "", 1);
  } else if (!asked) {
    return;
  }
  const Entry& entry = page.entries[posted % page.entries.size()];
  wire::Load& load = *message.mutable_load();
  load.set_step_ms(entry.step);
  load.set_age_ms(milliseconds_of(Clock::now()) - entry.sampled_at);
  load.set_centicores(entry.cores);
  load.set_now_percent(entry.now);
  load.set_mean_percent(entry.mean);
  load.set_slope_permille(entry.slope);
  load.set_devices(entry.devices);
}

}  // namespace ferry
