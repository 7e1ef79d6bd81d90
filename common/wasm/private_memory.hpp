// The imports by which a program keeps bytes on its device.
#pragma once

#include "common/wasm/module.hpp"

namespace ferry {

inline bool is_keep_private(const Import& import) {
  return import.module == "ferry.v1" && import.name == "keep_private";
}

}  // namespace ferry
