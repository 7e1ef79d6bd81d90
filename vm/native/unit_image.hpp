// A private copy of a unit, mapped and ready to run.
//
// The system's loader would share one copy between instances, needs a file that may be executed,
// and finds the compiler's helper functions only if the host happens to export them.
#pragma once

#include <string_view>

#include "common/base/mapping.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

class UnitImage {
 public:
  /// It calls only mmap and mprotect. Throws Error unless `library` is a unit for this machine.
  explicit UnitImage(std::string_view library);

  const FerryUnit& unit() const { return *unit_; }
  bool holds(uintptr_t address) const {
    return address - reinterpret_cast<uintptr_t>(mapping_.data()) < mapping_.size();
  }

 private:
  Mapping mapping_;
  const FerryUnit* unit_ = nullptr;
};

}  // namespace ferry
