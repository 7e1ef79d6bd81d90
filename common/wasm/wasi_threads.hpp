// The import by which a program starts a thread.
#pragma once

#include "common/wasm/module.hpp"

namespace ferry {

inline bool is_thread_spawn(const Import& import) {
  return import.module == "wasi" && import.name == "thread-spawn";
}

}  // namespace ferry
