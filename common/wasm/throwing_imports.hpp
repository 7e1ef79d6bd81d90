// Which imports may end in an exception. Compiled code does not test the calls of the others.
#pragma once

#include <algorithm>

#include "common/wasm/module.hpp"

namespace ferry {

/// Whether a signal handler may interrupt the module's code, or run inside an import.
inline bool handles_signals(const Module& module) {
  return std::ranges::any_of(module.imports, [](const Import& import) {
    return import.module == "ferry.posix.v1" && import.name == "signal_action";
  });
}

/// `with_signals` is from handles_signals: a handler may leave a system call by `siglongjmp`.
inline bool may_throw(const Import& import, bool with_signals) {
  if (import.module.starts_with("wasi") || import.module.starts_with("ferry.posix.")) {
    return with_signals;
  }
  return import.module != "ferry" && !import.module.starts_with("ferry.");
}

}  // namespace ferry
