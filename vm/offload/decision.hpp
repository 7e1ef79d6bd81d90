// Where a call should run: a plain function from numbers to a choice. Times are in seconds.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "vm/offload/server_load.hpp"

namespace ferry {

struct LinkEstimate {
  double round_trip = 0.001;
  double bandwidth = 50e6;  ///< Bytes a second.

  /// Before any transfer has been timed, a link is taken to carry 64 KiB in a round trip's time.
  static LinkEstimate from_round_trip(double round_trip);
  /// Learns from `trips` round trips that moved `bytes` in `time`, the server's own work apart.
  void observe(double time, double trips, double bytes);
  /// Whether the link is so slow that LZ4 saves more time than it takes.
  bool wants_compression() const { return bandwidth < 30e6; }
};

/// What is expected of one call.
struct Forecast {
  enum class Basis : uint8_t {
    none,
    guess,       ///< The profile's cost, or the server's time, scaled.
    experience,  ///< Such a call ran on the device, or lost a race.
  };
  Basis basis = Basis::none;
  /// The shortest and longest of the recent local times.
  double local = 0;
  double longest_local = 0;
  /// Whether the arguments fix the length of every loop.
  bool exact = false;

  /// Of an offloaded call once the mirror is warm.
  double server = 0;
  double trips = 1;
  double bytes = 0;
  /// `server` is then the time on a free core. A GPU's time does not depend on the cores' load.
  bool needs_cores = true;
  /// No call of this kind has been timed on the server.
  bool server_guessed = false;
  /// Set while the server has finished such calls and the device none, so that `local` is only
  /// assumed: the longest that the device has worked on one.
  std::optional<double> longest_unfinished = {};

  double remote(const LinkEstimate& link, double upload_bytes = 0) const;
};

struct Situation {
  Forecast forecast;
  LinkEstimate link;
  bool connected = true;
  bool code_ready = true;
  /// What the mirror lacks now of the memory that the call is expected to touch.
  double upload_bytes = 0;
  /// The program has been seen to rewrite what lost races had sent.
  bool uploads_recur = false;
  /// What the call may send back, while no result has shown that.
  double unmeasured_result_bytes = 0;
  /// What an undo log cost the last time.
  double undo_time = 0;
  /// In all of this function's calls so far.
  double time_spent_locally = 0;
  /// The same on the server, or zero once a plan `rechecks`.
  double unchecked_time_offloaded = 0;
  /// Recent attempts failed or lost.
  bool backing_off = false;
  /// The link has not been measured lately.
  bool link_outdated = false;
  /// The server is crowded, or has been lately, so its times scatter.
  bool crowd_about = false;
  /// As Standing gives them.
  ServerLoad load = {};
  double rank = 0;
};

struct Plan {
  enum class Kind : uint8_t {
    local,
    race,     ///< The device starts now, and the server after `delay`.
    offload,  ///< The server starts now, and the device after `delay`.
  };
  /// What the server's load has done to the plan.
  enum class Load : uint8_t {
    nothing,
    held_back,  ///< An idle server would have had the call.
    waits,      ///< The server gets the call once its load should have fallen.
  };
  static constexpr double forever = std::numeric_limits<double>::infinity();

  Kind kind = Kind::local;
  double delay = 0;
  Load load = Load::nothing;
  /// The device has a head start, to be timed again.
  bool rechecks = false;
};

/// No call shorter than this is worth a trip or an undo log, on any link.
inline constexpr double shortest_offload = 100e-6;
/// For how long a measurement of the link is believed, and a crowd on the server remembered.
inline constexpr double memory_seconds = 10;

Plan decide(const Situation& situation);

}  // namespace ferry
