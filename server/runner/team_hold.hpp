// Gives a region that can observe its team the size that it would have on the device.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/wasm/openmp_abi.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

class TeamHold {
 public:
  /// The device's default size. While it is zero, nothing is held.
  void set_device_size(uint32_t size);
  void begin_call() { cause_ = FERRY_TEAM_UNUSED; }

  /// Changes the arguments of `parallel` or `parallel_for`, whose region makes this use of its
  /// team, if need be. Only one thread at a time may say `outermost`.
  void apply(omp::Import import, FerryTeamUse use, std::span<uint64_t> arguments, bool outermost);

  /// Answers a `query` for the number of processors. False for any other.
  bool answer(const uint64_t* arguments, uint64_t& result) const;

  /// Of the call's last held team, or empty.
  std::string explanation() const;

 private:
  uint32_t device_size_ = 0;
  uint32_t held_size_ = 0;
  FerryTeamUse cause_ = FERRY_TEAM_UNUSED;
};

}  // namespace ferry
