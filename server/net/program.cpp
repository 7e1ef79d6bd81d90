#include "server/net/program.hpp"

#include <spdlog/spdlog.h>

#include "server/net/log.hpp"
#include "vm/profile/profile.hpp"
#include "vm/support/error.hpp"

namespace ferry {
namespace {

/// A failure may be the machine's, such as a full disk, and not the function's. It is believed for
/// this many times as long as it took.
constexpr int failure_memory = 20;

/// A look in the cache is outside the quota of compiles, so it must be small.
constexpr sandbox::Analyst quick_analyst{std::chrono::seconds(2), 512 << 20};

}  // namespace

ServedProgram::ServedProgram(std::shared_ptr<const Module> module, std::filesystem::path path)
    : module_(std::move(module)), path_(std::move(path)) {}

const std::string& ServedProgram::profile(const sandbox::Analyst& analyst) {
  const std::lock_guard lock(profiling_);
  if (profile_.empty()) profile_ = analyst.profile(module_->bytes);
  return profile_;
}

bool ServedProgram::Entry::usable() const {
  if (!is_ready(code)) return true;
  return code.get().error().empty() ? std::filesystem::exists(code.get().library())
                                    : Clock::now() < retry_at;
}

ServedProgram::Code ServedProgram::compile(uint32_t function, const Toolchain& toolchain) {
  if (function >= module_->functions.size()) fail("there is no function {}", function);
  std::unique_lock lock(mutex_);
  if (const auto known = functions_.find(function);
      known != functions_.end() && known->second.usable()) {
    return known->second.code;
  }
  const auto promise = std::make_shared<std::promise<control::Compiled>>();
  Code code = promise->get_future().share();
  functions_[function] = {code};
  lock.unlock();
  // Code that is on disk must not wait behind other programs' compiles.
  build(function, toolchain, promise, false);
  return code;
}

void ServedProgram::build(uint32_t function, const Toolchain& toolchain,
                          const std::shared_ptr<std::promise<control::Compiled>>& promise,
                          bool may_compile) {
  control::Compiled compiled;
  compiled.set_function(function);
  const Time start = Clock::now();
  const LogFields fields{{"function", module_->function_name(function)}};
  try {
    if (module_->functions[function].imported() || passes_references(module_->type_of(function))) {
      fail("function {} is not one that a server can run", function);
    }
    if (!obtain(toolchain, may_compile, compiled)) {
      // The count falls when the job is destroyed, whether it has run or was refused.
      ++toolchain.counts.pending;
      const std::shared_ptr<CompileCounts> counted(
          &toolchain.counts, [](CompileCounts* counts) { --counts->pending; });
      return toolchain.enqueue([self = shared_from_this(), function, toolchain, promise, counted] {
        self->build(function, toolchain, promise, true);
      });
    }
    if (may_compile) {
      ++toolchain.counts.done;
      const LogFields time{{"seconds", fmt::format("{:.2f}", seconds_since(start))}};
      spdlog::info("compiled");
    }
  } catch (const std::exception& error) {
    compiled.set_error(fmt::format("the server cannot compile it: {}", error.what()));
    ++toolchain.counts.failed;
    note_failure(function, Clock::now() - start);
    if (const LogFields why{{"reason", error.what()}}; may_log_more())
      spdlog::warn("cannot compile");
  }
  promise->set_value(std::move(compiled));
}

/// Without `may_compile`, false if the code is not in the cache or is slow to look up.
bool ServedProgram::obtain(const Toolchain& toolchain, bool may_compile,
                           control::Compiled& compiled) const try {
  const sandbox::Translation translation = (may_compile ? toolchain.analyst : quick_analyst)
                                               .translate(module_->bytes, compiled.function());
  const auto library = may_compile ? toolchain.cache.compile_source(translation.source)
                                   : toolchain.cache.find_source(translation.source);
  if (!library) return false;
  compiled.set_library(library->string());
  compiled.set_proof(translation.proof);
  return true;
} catch (const Error&) {
  if (may_compile) throw;
  return false;
}

void ServedProgram::note_failure(uint32_t function, Clock::duration cost) {
  const std::lock_guard lock(mutex_);
  functions_[function].retry_at = Clock::now() + failure_memory * cost;
}

std::vector<control::Compiled> ServedProgram::compiled() {
  const std::lock_guard lock(mutex_);
  std::vector<control::Compiled> all;
  for (const auto& [function, entry] : functions_) {
    if (is_ready(entry.code) && entry.code.get().error().empty() && entry.usable()) {
      all.push_back(entry.code.get());
    }
  }
  return all;
}

}  // namespace ferry
