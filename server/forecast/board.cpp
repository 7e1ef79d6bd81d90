#include "server/forecast/board.hpp"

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
struct Notice {
  std::atomic<int32_t> step, cores, now, mean, slope, devices;
  std::atomic<uint32_t> sampled_at;
};

/// A notice is not written again until several more have been, so readers need no lock.
struct Page {
  std::atomic<uint32_t> posted;
  std::array<Notice, 64> notices;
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

LoadBoard::LoadBoard() : board_(::memfd_create("ferry-load", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (!board_ || ::ftruncate(board(), sizeof(Page)) != 0) fail_errno("memfd_create");
  page_ = Mapping(sizeof(Page), PROT_READ | PROT_WRITE, board());
  new (page_.data()) Page();
  if (::fcntl(board(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    fail_errno("cannot seal the load forecast's page");
  }
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) fail_errno("pipe");
  signatures_ = Descriptor(ends[0]);
  tally_ = Descriptor(ends[1]);
}

void LoadBoard::post(const ServerLoad& load) {
  Page& page = page_in(page_);
  Notice& notice = page.notices[(page.posted + 1) % page.notices.size()];
  notice.step = rounded(load.step * 1000);
  notice.cores = std::max(rounded(load.cores * 100), 1);
  notice.now = rounded(std::max(load.now, 0.0) * 100);
  notice.mean = rounded(std::max(load.mean, 0.0) * 100);
  notice.slope = rounded(load.slope * 1000);
  notice.devices = rounded(load.devices);
  notice.sampled_at = milliseconds_of(Clock::now() - from_seconds(load.age));
  ++page.posted;
}

uint32_t LoadBoard::count_readers() {
  std::array<char, 65536> marks;
  return std::max<ssize_t>(::read(signatures_.get(), marks.data(), marks.size()), 0);
}

LoadBoardReader::LoadBoardReader(Descriptor board, Descriptor tally)
    : page_(sizeof(Page), PROT_READ, board.get()), tally_(std::move(tally)) {}

void LoadBoardReader::attach(wire::ToDevice& message, bool asked) {
  const Page& page = page_in(page_);
  const std::lock_guard lock(mutex_);
  const uint32_t posted = page.posted;
  if (std::exchange(passed_on_, posted) != posted) {
    // If the pipe is full, the count is high enough.
    [[maybe_unused]] const ssize_t written = ::write(tally_.get(), "", 1);
  } else if (!asked) {
    return;
  }
  const Notice& notice = page.notices[posted % page.notices.size()];
  wire::Load& load = *message.mutable_load();
  load.set_step_ms(notice.step);
  load.set_age_ms(milliseconds_of(Clock::now()) - notice.sampled_at);
  load.set_centicores(notice.cores);
  load.set_now_percent(notice.now);
  load.set_mean_percent(notice.mean);
  load.set_slope_permille(notice.slope);
  load.set_devices(notice.devices);
}

}  // namespace ferry
