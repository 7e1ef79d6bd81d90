// Where a call should run: a plain function from numbers to a choice. Times are in seconds.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "vm/offload/policy/server_load.hpp"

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
  /// The least that the device may have needed for a recent call, by what the server needed.
  double shortest_local = std::numeric_limits<double>::infinity();

  double remote(const LinkEstimate& link, double upload_bytes = 0) const;
};

struct Situation {
  Forecast forecast;
  LinkEstimate link;
  bool connected = true;
  bool code_ready = true;
  /// What the mirror lacks now of the memory that the call is expected to touch.
  double upload_bytes = 0;
  /// Until the server has timed such a call: the part of that which the program rewrites for each
  /// call, and what the call would send back.
  double recurring_bytes = 0;
  double result_bytes = 0;
  /// Otherwise `result_bytes` is only the profile's upper bound.
  bool result_observed = true;
  /// What an undo log would hold.
  double undo_bytes = 0;
  /// The bytes that the program has written so far.
  double memory_in_use = 0;
  /// The function recurses or nests its loops, so it may pass over its memory many times.
  bool revisits_memory = false;
  /// In all of this function's calls so far.
  double time_spent_locally = 0;
  /// The same on the server, or zero once a plan `rechecks`.
  double unchecked_time_offloaded = 0;
  /// Recent attempts failed or lost.
  bool backing_off = false;
  /// Since the link was last measured or probed.
  double link_age = 0;
  /// The link was measured in conditions that no longer hold.
  bool link_outdated = false;
  /// The server is crowded, or has been lately, so its times scatter.
  bool crowd_about = false;
  /// As LoadShare gives them.
  ServerLoad load = {};
  double rank = 0;

  bool may_compress() const { return !connected || link.wants_compression(); }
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
  /// A probe is called off once about so many bytes have travelled.
  double max_traffic = forever;
};

/// No call shorter than this is worth a trip or an undo log, on any link.
inline constexpr double shortest_offload = 100e-6;
/// For how long a measurement of the link is believed, and a crowd on the server remembered.
inline constexpr double memory_seconds = 10;

Plan decide(const Situation& situation);

/// The bytes that the undo log of a call is worth, `elapsed` seconds after its start. Past them
/// the call ends on the device.
double undo_allowance(const Situation& situation, double elapsed);

/// How long to wait for a first connection, without which the call's undo log is not worth keeping.
double connection_patience(const Situation& situation);

}  // namespace ferry
