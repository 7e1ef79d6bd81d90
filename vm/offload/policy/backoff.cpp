#include "vm/offload/policy/backoff.hpp"

#include <algorithm>
#include <utility>

namespace ferry {
namespace {

/// A race that sent less did nothing to fill the mirror.
constexpr double filling_bytes = 8192;
/// A crowd has thinned when it slows calls this many times less.
constexpr double thinning = 1.25;

}  // namespace

void Backoff::see_upload(double bytes) {
  if (bytes_in_vain_ < filling_bytes) first_upload_ = std::max(first_upload_, bytes);
  const double sent = std::exchange(bytes_just_sent_, 0);
  // Pages that the server had to fetch were not foreseen, and tell nothing.
  if (sent == 0 || std::min(first_upload_, bytes) < sent / 2) return;
  if (first_upload_ - bytes >= bytes_in_vain_ / 4) return;
  // The device rewrites what it has sent, as with a camera's frames, so each race starts over.
  setback(1);
}

bool Backoff::skip() { return skips_left_ > 0 && skips_left_-- > 0; }

bool Backoff::see_slowdown(double slowdown) {
  if (slowdown * thinning >= slowdown_when_tried_) return false;
  setbacks_ = skips_left_ = 0;
  return true;
}

void Backoff::won() {
  setbacks_ = skips_left_ = 0;
  bytes_in_vain_ = bytes_just_sent_ = first_upload_ = 0;
}

void Backoff::lost(double bytes_sent, double memory_size) {
  bytes_in_vain_ += bytes_sent;
  if (bytes_sent < filling_bytes || bytes_in_vain_ > 2 * memory_size) {
    setback(3);
  } else {
    // It may have helped the next race, which the next call will show.
    bytes_just_sent_ += bytes_sent;
  }
}

void Backoff::setback(uint32_t free) {
  if (++setbacks_ > free) skips_left_ = 1U << std::min(setbacks_ - free, 8U);
}

}  // namespace ferry
