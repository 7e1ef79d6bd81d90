// The guest's signals, which have Linux's numbers, in sets.
#pragma once

#include <csignal>
#include <cstdint>

namespace ferry::api {

inline constexpr int last_signal = 64;

using SignalSet = uint64_t;
constexpr SignalSet set_of(auto... numbers) { return ((SignalSet{1} << (numbers - 1)) | ...); }

/// The C library keeps these two for pthread_cancel. The first is taken only when a host call would
/// wait, and the second only ends a wait on a futex.
inline constexpr int cancel_signal = 32;
inline constexpr int wake_signal = 33;

inline constexpr SignalSet all_signals = ~SignalSet{0};
inline constexpr SignalSet ordinary_signals = ~set_of(cancel_signal, wake_signal);
inline constexpr SignalSet blockable_signals = ordinary_signals & ~set_of(SIGKILL, SIGSTOP);
/// A guest cannot stop its host's process.
inline constexpr SignalSet stopping_signals = set_of(SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU);
inline constexpr SignalSet harmless_signals =
    set_of(SIGCHLD, SIGCONT, SIGURG, SIGWINCH, cancel_signal, wake_signal) | stopping_signals;

}  // namespace ferry::api
