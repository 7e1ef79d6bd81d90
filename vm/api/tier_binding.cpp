#include "vm/api/tier_binding.hpp"

#include "common/base/environment.hpp"

namespace ferry::api {

std::optional<TierMode> parse_tier(std::string_view name) {
  if (name == "auto") return TierMode::automatic;
  if (name == "interpreter") return TierMode::interpreter;
  if (name == "native") return TierMode::native;
  return std::nullopt;
}

TierMode chosen_tier(const ProgramOptions& options) {
  if (!options.native_file.empty()) {
    if (options.tier == TierMode::interpreter) fail("the interpreter has no use for native code");
    return TierMode::native;
  }
  if (options.tier) return *options.tier;
  const std::string name = environment_value("FERRY_TIER");
  if (const auto mode = parse_tier(name.empty() ? "auto" : name)) return *mode;
  fail("FERRY_TIER is \"{}\"; set it to auto, interpreter or native", printable(name));
}

TierBinding::TierBinding(Instance& instance, const ProgramOptions& options,
                         const Reservations& reservations)
    : instance_(instance) {
  const TierMode mode = chosen_tier(options);
  if (mode == TierMode::interpreter) {
    obstacle_ = "the interpreter was chosen";
    return;
  }
  try {
    if (!reservations.native) fail("`ulimit -v` or `ulimit -d` leaves too little address space");
    tier_.emplace(instance, reservations.thread.max_call_depth);
  } catch (const Error& error) {
    if (mode == TierMode::native) fail("the native tier cannot run: {}", error.what());
    obstacle_ = error.what();
    return;
  }
  supply_.emplace(*tier_, CodeSupply::Options{
                              mode == TierMode::native, options.native_file,
                              options.cache.empty() ? PackCache::default_folder() : options.cache});
}

TierReport TierBinding::report() const {
  const Module& module = instance_.module();
  TierReport report;
  for (uint32_t function = module.imported_functions(); function < module.functions.size();
       ++function) {
    ++report.functions;
    if (tier_ && tier_->has(function)) ++report.native_functions;
    if (tier_ ? tier_->has_interpreted(function) : instance_.function(function).body != nullptr) {
      ++report.interpreted_functions;
    }
  }
  if (report.native_functions != 0) {
    report.ran = report.interpreted_functions == 0 ? "native" : "mixed";
  }
  if (supply_) report.source = supply_->source();
  if (report.ran != "native") report.reason = supply_ ? supply_->why_interpreted() : obstacle_;
  return report;
}

}  // namespace ferry::api
