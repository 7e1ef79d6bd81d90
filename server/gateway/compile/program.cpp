#include "server/gateway/compile/program.hpp"

#include <spdlog/spdlog.h>

#include "common/base/error.hpp"
#include "server/gateway/log.hpp"

namespace ferry {
namespace {

/// A failure may be the machine's, such as a full disk, and not the function's. It is believed for
/// this many times as long as it took.
constexpr int failure_memory = 20;

/// A compile that waits keeps its translation, unless its share of this is too small.
constexpr size_t queued_source_bytes = 16 << 20;

/// A look in the cache is outside the quota of compiles, so it must be small.
const sandbox::SandboxedAnalysis quick_analysis{std::chrono::seconds(2), 512 << 20};

control::Compiled success(uint32_t function, const std::filesystem::path& library,
                          const sandbox::Translation& translation) {
  control::Compiled code;
  code.set_function(function);
  code.set_library(library.native());
  code.set_proof(translation.proof);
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

bool ServedProgram::Outcome::usable() const {
  std::error_code gone;
  return code.error().empty() ? std::filesystem::exists(code.library(), gone)
                              : Clock::now() < retry_at;
}

ServedProgram::Code ServedProgram::compile(uint32_t function, Toolchain& toolchain,
                                           uint64_t quota) {
  if (function >= summary_.functions) fail("there is no function {}", function);
  if (auto code = known(function)) return Code(std::move(*code));
  // Many devices may ask at once, and one look serves them all.
  const std::lock_guard lock(looking_up_);
  const auto self = shared_from_this();
  // The store may have let go of another object for the same module, whose outcomes are its own.
  const CompileQueue::Key key{name_.owner, fmt::format("{}", fmt::ptr(this)), function};
  if (auto claim = toolchain.queue.join(key)) return {std::move(*claim), self, function};
  if (auto code = known(function)) return Code(std::move(*code));
  // Code that is on disk must not wait behind other compiles.
  std::optional<sandbox::Translation> translation = translate_quickly(function);
  if (const auto library = translation
                               ? toolchain.cache.find_source(translation->source, name_.owner)
                               : std::nullopt) {
    const Outcome outcome{success(function, *library, *translation)};
    note(outcome);
    return Code(outcome.code);
  }
  if (translation &&
      translation->source.size() * (toolchain.queue.size() + 1) > queued_source_bytes) {
    translation.reset();
  }
  try {
    const auto work = [self, function, translation, &toolchain](const std::stop_token& stop) {
      return self->build(function, translation, toolchain, stop);
    };
    return {toolchain.queue.submit(key, quota, work), self, function};
  } catch (const Error& busy) {
    ++toolchain.compiles_failed;
    return Code(failure(function, busy));
  }
}

std::optional<control::Compiled> ServedProgram::known(uint32_t function) {
  const std::lock_guard lock(mutex_);
  const auto found = outcomes_.find(function);
  if (found == outcomes_.end() || !found->second.usable()) return std::nullopt;
  return found->second.code;
}

/// Nothing if that fails within the limits of a look in the cache.
std::optional<sandbox::Translation> ServedProgram::translate_quickly(uint32_t function) const try {
  return quick_analysis.translate(bytes_, function);
} catch (const Error&) {
  return std::nullopt;
}

/// False if it was stopped, and so has no outcome.
bool ServedProgram::build(uint32_t function, std::optional<sandbox::Translation> translation,
                          Toolchain& toolchain, const std::stop_token& stop) {
  sandbox::SandboxedAnalysis analysis = toolchain.analysis;
  analysis.stop = stop;
  const LogFields fields{{"function", analysis.function_name(bytes_, function)}};
  const Time start = Clock::now();
  try {
    if (!translation) translation = analysis.translate(bytes_, function);
    const auto library = toolchain.cache.compile_source(translation->source, name_.owner, stop);
    ++toolchain.compiles_done;
    const LogFields time{{"seconds", fmt::format("{:.2f}", seconds_since(start))}};
    spdlog::info("compiled");
    note({success(function, library, *translation)});
  } catch (const std::exception& error) {
    if (stop.stop_requested()) return false;
    ++toolchain.compiles_failed;
    const LogFields why{{"reason", error.what()}};
    if (may_log_more()) spdlog::warn("cannot compile");
    note({failure(function, error), Clock::now() + failure_memory * (Clock::now() - start)});
  }
  return true;
}

void ServedProgram::note(const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  Outcome& latest = outcomes_[outcome.code.function()];
  held_bytes_ += outcome.code.proof().size() - latest.code.proof().size();
  latest = outcome;
}

std::vector<control::Compiled> ServedProgram::compiled() {
  const std::lock_guard lock(mutex_);
  std::vector<control::Compiled> all;
  for (const auto& [function, outcome] : outcomes_) {
    if (outcome.code.error().empty() && outcome.usable()) all.push_back(outcome.code);
  }
  return all;
}

}  // namespace ferry
