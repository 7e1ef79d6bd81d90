// Chooses the size of a held team, and says why it was held.
#include "vm/native/team_hold.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/wasm/openmp_types.hpp"

namespace ferry {

void TeamHold::set_device_size(uint32_t size) { device_size_ = std::min(size, omp::max_team_size); }

void TeamHold::begin_call(FerryFindTeamUse* find_use) {
  find_use_ = find_use;
  cause_ = FERRY_TEAM_UNUSED;
}

bool TeamHold::apply(omp::Import import, std::span<uint64_t> arguments, bool outermost) {
  int use = FERRY_TEAM_UNUSED;
  for (const omp::Callback& callback : omp::callbacks_of(import)) {
    if (use == FERRY_TEAM_UNUSED)
      use = find_use_(static_cast<uint32_t>(arguments[callback.argument]));
  }
  if (use == FERRY_TEAM_UNUSED) return false;

  uint64_t& threads = arguments[import == omp::Import::parallel ? 2 : 9];
  if (device_size_ == 0 || !omp::is_open(threads)) return true;
  threads = omp::limited(threads, device_size_);
  if (outermost) {
    held_size_ = static_cast<uint32_t>(threads);
    cause_ = use;
  }
  return true;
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
