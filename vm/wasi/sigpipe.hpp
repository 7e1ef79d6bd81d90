// A guest must not be able to end a host that has never thought of SIGPIPE.
#pragma once

#include <csignal>

namespace ferry::wasi {

inline bool sigpipe_would_end_host() {
  struct sigaction action = {};
  ::sigaction(SIGPIPE, nullptr, &action);
  return action.sa_handler == SIG_DFL;
}

}  // namespace ferry::wasi
