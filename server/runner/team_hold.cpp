// Chooses the size of a held team, and says why it was held.
#include "server/runner/team_hold.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ferry {

void TeamHold::set_device_size(uint32_t size) { device_size_ = std::min(size, omp::max_team_size); }

void TeamHold::apply(omp::Import import, FerryTeamUse use, std::span<uint64_t> arguments,
                     bool outermost) {
  uint64_t& threads = arguments[import == omp::Import::parallel ? 2 : 9];
  if (use == FERRY_TEAM_UNUSED || device_size_ == 0 || !omp::is_open(threads)) return;
  threads = omp::limited(threads, device_size_);
  if (outermost) {
    held_size_ = static_cast<uint32_t>(threads);
    cause_ = use;
  }
}

bool TeamHold::answer(const uint64_t* arguments, uint64_t& result) const {
  const auto query = static_cast<omp::Query>(arguments[0]);
  if (device_size_ == 0 || query != omp::Query::default_team_size) return false;
  result = device_size_;
  return true;
}

std::string TeamHold::explanation() const {
  if (cause_ == FERRY_TEAM_UNUSED) return {};
  const char* const why = cause_ == FERRY_TEAM_ASKED ? "it asks about its thread or team"
                          : cause_ == FERRY_TEAM_THREADPRIVATE
                              ? "it uses errno or a threadprivate variable"
                              : "each thread has effects or state outside the shared work";
  return fmt::format("the device's {} thread{}, because {}", held_size_, held_size_ == 1 ? "" : "s",
                     why);
}

}  // namespace ferry
