// Gives a program its native tier and the supply of code, or knows why it has none.
#pragma once

#include "ferry/embed.hpp"
#include "vm/api/address_space.hpp"
#include "vm/supply/code_supply.hpp"

namespace ferry::api {

/// As `--tier` and FERRY_TIER name it.
std::optional<TierMode> parse_tier(std::string_view name);

/// What the options say, or else FERRY_TIER. Throws Error for a choice that makes no sense.
TierMode chosen_tier(const ProgramOptions& options);

/// It is made after the instance is initialised, and before any of its threads.
class TierBinding {
 public:
  /// Throws Error if native code was insisted on and cannot run.
  TierBinding(Instance& instance, const ProgramOptions& options, const Reservations& reservations);

  /// Null if only the interpreter runs.
  CodeSupply* supply() { return supply_ ? &*supply_ : nullptr; }
  TierReport report() const;

 private:
  const Instance& instance_;
  std::string obstacle_;
  std::optional<DeviceTier> tier_;
  std::optional<CodeSupply> supply_;
};

}  // namespace ferry::api
