#include "server/gateway/compile/program.hpp"

#include <spdlog/spdlog.h>

#include "common/base/cache_folder.hpp"
#include "common/base/error.hpp"
#include "common/base/sha256.hpp"
#include "server/gateway/log.hpp"

namespace ferry {
namespace {

/// A failure may be the machine's, such as a full disk, and not the function's. It is believed for
/// this many times as long as it took.
constexpr int failure_memory = 20;

/// A compile that waits keeps its plan, unless its share of this is too small.
constexpr size_t queued_plan_bytes = 16 << 20;

/// How often a compile waits for others that share its functions. Only a cache that is too small
/// for one unit takes more than a few rounds.
constexpr int takeover_rounds = 64;

/// A look in the cache is outside the quota of compiles, so it must be small.
const sandbox::SandboxedAnalysis quick_analysis{std::chrono::seconds(2), 512 << 20};

/// About what a function takes in a plan, and a unit's name in an outcome.
constexpr size_t planned_function_bytes = 8;
constexpr size_t unit_name_bytes = 160;

size_t bytes_of(const sandbox::FunctionPlan& plan) {
  return plan.proof.size() + plan.code.reach.size() * planned_function_bytes;
}

control::Compiled success(uint32_t function, const sandbox::FunctionPlan& plan) {
  control::Compiled code;
  code.set_function(function);
  code.set_proof(plan.proof);
  return code;
}

control::Compiled failure(uint32_t function, const std::exception& error) {
  control::Compiled code;
  code.set_function(function);
  code.set_error(fmt::format("the server cannot compile it: {}", error.what()));
  return code;
}

}  // namespace

ServedProgram::Code::Code(CompileQueue::Claim claim, std::shared_ptr<ServedProgram> program,
                          uint32_t function)
    : claim_(std::move(claim)), program_(std::move(program)) {
  known_.set_function(function);
}

control::Compiled ServedProgram::Code::get() const {
  if (!claim_) return known_;
  const std::lock_guard lock(program_->mutex_);
  return program_->outcomes_.at(known_.function()).code;
}

ServedProgram::ServedProgram(ProgramName name, std::vector<uint8_t> bytes,
                             sandbox::ModuleSummary summary)
    : name_(std::move(name)), bytes_(std::move(bytes)), summary_(summary) {}

const std::string& ServedProgram::profile(const sandbox::SandboxedAnalysis& analysis) {
  const std::lock_guard lock(profiling_);
  if (profile_.empty()) {
    profile_ = analysis.profile(bytes_);
    held_bytes_ += profile_.size();
  }
  return profile_;
}

ServedProgram::Code ServedProgram::compile(uint32_t function, Toolchain& toolchain,
                                           uint64_t quota) {
  if (function >= summary_.functions) fail("there is no function {}", function);
  if (auto code = known(function, toolchain.cache)) return Code(std::move(*code));
  // Many devices may ask at once, and one look serves them all.
  const std::lock_guard lock(looking_up_);
  const auto self = shared_from_this();
  // The store may have let go of another object for the same module, whose outcomes are its own.
  const CompileQueue::Key key{name_.owner, fmt::format("{}", fmt::ptr(this)), function};
  if (auto claim = toolchain.queue.join(key)) return {std::move(*claim), self, function};
  if (auto code = known(function, toolchain.cache)) return Code(std::move(*code));
  if (!index_) {
    const std::string file = sha256(toolchain.identity + name_.digest) + ".units";
    index_.emplace(toolchain.index_folder / owned_name(name_.owner, file), toolchain.cache);
  }
  // Code that is on disk must not wait behind other compiles.
  std::optional<sandbox::FunctionPlan> plan = plan_quickly(function);
  if (const auto units = plan ? index_->units_of(plan->code.reach) : std::nullopt) {
    const Outcome outcome{success(function, *plan), *units};
    note(outcome);
    return Code(outcome.code);
  }
  if (plan && bytes_of(*plan) * (toolchain.queue.size() + 1) > queued_plan_bytes) plan.reset();
  try {
    const auto work = [self, function, plan, &toolchain](const std::stop_token& stop) {
      return self->build(function, plan, toolchain, stop);
    };
    return {toolchain.queue.submit(key, quota, work), self, function};
  } catch (const Error& busy) {
    ++toolchain.compiles_failed;
    return Code(failure(function, busy));
  }
}

std::optional<control::Compiled> ServedProgram::known(uint32_t function, const CodeCache& cache) {
  const std::lock_guard lock(mutex_);
  const auto found = outcomes_.find(function);
  if (found == outcomes_.end()) return std::nullopt;
  const Outcome& outcome = found->second;
  const bool usable =
      outcome.code.error().empty()
          ? std::ranges::all_of(outcome.units, [&](const auto& unit) { return cache.has(unit); })
          : Clock::now() < outcome.retry_at;
  return usable ? std::optional(outcome.code) : std::nullopt;
}

/// Nothing if that fails within the limits of a look in the cache.
std::optional<sandbox::FunctionPlan> ServedProgram::plan_quickly(uint32_t function) try {
  return quick_analysis.plan(bytes_, function, index_->compiled());
} catch (const Error&) {
  return std::nullopt;
}

/// False if it was stopped, and so has no outcome. The units that it has finished are kept.
bool ServedProgram::build(uint32_t function, std::optional<sandbox::FunctionPlan> plan,
                          Toolchain& toolchain, const std::stop_token& stop) {
  sandbox::SandboxedAnalysis analysis = toolchain.analysis;
  analysis.stop = stop;
  const LogFields fields{
      {"function", plan ? plan->name : analysis.function_name(bytes_, function)}};
  const Time start = Clock::now();
  try {
    size_t compiled = plan ? compile_units(plan->code, analysis, toolchain.cache) : 0;
    auto units = plan ? index_->units_of(plan->code.reach) : std::nullopt;
    // Units that a plan has counted on may have left the cache while it waited.
    if (!units) {
      plan = analysis.plan(bytes_, function, index_->compiled());
      compiled += compile_units(plan->code, analysis, toolchain.cache);
      units = index_->units_of(plan->code.reach);
    }
    if (!units) fail("its code does not stay in the cache; raise --code-cache");
    ++toolchain.compiles_done;
    const LogFields cost{{"functions", std::to_string(compiled)},
                         {"reused", std::to_string(plan->code.reach.size() -
                                                   std::min(compiled, plan->code.reach.size()))},
                         {"seconds", fmt::format("{:.2f}", seconds_since(start))}};
    spdlog::info("compiled");
    note({success(function, *plan), *units});
  } catch (const std::exception& error) {
    if (stop.stop_requested()) return false;
    ++toolchain.compiles_failed;
    const LogFields why{{"reason", error.what()}};
    if (may_log_more()) spdlog::warn("cannot compile");
    note({failure(function, error), {}, Clock::now() + failure_memory * (Clock::now() - start)});
  }
  return true;
}

/// Gives the number of functions that it has compiled. It leaves to another compile those that the
/// other has begun, and takes them over if that one stops.
size_t ServedProgram::compile_units(const CallPlan& plan,
                                    const sandbox::SandboxedAnalysis& analysis,
                                    const CodeCache& cache) {
  size_t compiled = 0;
  // Gives whether all of the unit's functions have code.
  const auto attempt = [&](PlannedUnit unit) {
    UnitIndex::Reservation reservation(*index_, unit.functions);
    const std::vector<uint32_t> all = std::exchange(unit.functions, reservation.functions());
    compiled += unit.functions.size();
    if (!unit.functions.empty()) reservation.fulfil(compile_unit(std::move(unit), analysis, cache));
    return index_->units_of(all).has_value();
  };
  std::vector<const PlannedUnit*> shared;
  for (const PlannedUnit& unit : plan.units) {
    if (!attempt(unit)) shared.push_back(&unit);
  }
  for (const PlannedUnit* unit : shared) {
    for (int round = 0; round < takeover_rounds; ++round) {
      index_->await(unit->functions, analysis.stop);
      if (attempt(*unit)) break;
    }
  }
  return compiled;
}

/// Gives the unit's name. If the compiler fails, it tries again with less effort.
std::string ServedProgram::compile_unit(PlannedUnit unit,
                                        const sandbox::SandboxedAnalysis& analysis,
                                        const CodeCache& cache) const {
  for (;;) {
    const UnitSource source = analysis.translate(bytes_, unit);
    try {
      return cache.compile(source, name_.owner, analysis.stop);
    } catch (const CompilerFailure& error) {
      if (source.effort == Effort::none) throw;
      unit.most = source.effort == Effort::full ? Effort::quick : Effort::none;
      const LogFields why{{"reason", error.what()}};
      if (may_log_more()) spdlog::warn("compiling again with less optimisation");
    }
  }
}

void ServedProgram::note(const Outcome& outcome) {
  const auto held_by = [](const Outcome& one) {
    return one.code.proof().size() + one.units.size() * unit_name_bytes;
  };
  const std::lock_guard lock(mutex_);
  Outcome& latest = outcomes_[outcome.code.function()];
  held_bytes_ += held_by(outcome) - held_by(latest);
  latest = outcome;
}

std::vector<control::Compiled> ServedProgram::compiled(const CodeCache& cache) {
  // Functions share units, and a greeting waits for this.
  std::map<std::string_view, bool> present;
  const auto is_present = [&](const std::string& unit) {
    const auto [entry, is_new] = present.try_emplace(unit);
    if (is_new) entry->second = cache.has(unit);
    return entry->second;
  };
  const std::lock_guard lock(mutex_);
  std::vector<control::Compiled> all;
  for (const auto& [function, outcome] : outcomes_) {
    if (outcome.code.error().empty() && std::ranges::all_of(outcome.units, is_present)) {
      all.push_back(outcome.code);
    }
  }
  return all;
}

std::set<std::string> ServedProgram::units(uint32_t function) {
  const std::lock_guard lock(mutex_);
  const auto found = outcomes_.find(function);
  return found != outcomes_.end() ? found->second.units : std::set<std::string>();
}

}  // namespace ferry
