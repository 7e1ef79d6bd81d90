#include "server/gateway/compile/device_build.hpp"

#include <spdlog/spdlog.h>

#include "common/base/cache_folder.hpp"
#include "common/base/sha256.hpp"
#include "common/protocol/wire.hpp"
#include "server/gateway/log.hpp"
#include "vm/pack/pack.hpp"

namespace ferry {

DeviceBuild::Listener::Listener(std::shared_ptr<DeviceBuild> build, uint64_t quota)
    : build_(std::move(build)), quota_(quota) {
  ++build_->listeners_;
  try {
    request();
  } catch (...) {
    --build_->listeners_;
    throw;
  }
}

DeviceBuild::Listener::~Listener() {
  --build_->listeners_;
  try {
    // The last turn may just have ended. A claim that is dropped at once still starts another.
    request();
  } catch (const std::exception&) {
    // The queue is full, so it has no slot to spare.
  }
}

void DeviceBuild::Listener::request() {
  if (build_->ended() || (claim_ && !claim_->done())) return;
  claim_.emplace(build_->submit(quota_)).signal(news_);
}

std::optional<DeviceBuild::Unit> DeviceBuild::Listener::take() {
  news_->clear();
  request();
  const std::lock_guard lock(build_->mutex_);
  if (taken_ == build_->finished_.size()) return std::nullopt;
  return build_->finished_[taken_++];
}

std::optional<std::string> DeviceBuild::Listener::ending() const {
  const std::lock_guard lock(build_->mutex_);
  return taken_ == build_->finished_.size() ? build_->ending_ : std::nullopt;
}

DeviceBuild::DeviceBuild(std::shared_ptr<ServedProgram> program, const Target& target,
                         std::shared_ptr<const CCompiler> compiler, Toolchain& toolchain,
                         uint64_t disk_limit)
    : program_(std::move(program)),
      target_(target),
      compiler_(std::move(compiler)),
      toolchain_(toolchain),
      disk_limit_(disk_limit) {}

CompileQueue::Claim DeviceBuild::submit(uint64_t quota) {
  return toolchain_.queue.submit(
      {program_->name().owner, fmt::format("{}", fmt::ptr(this)), 0}, quota,
      [self = shared_from_this()](const std::stop_token& stop) { return self->take_turn(stop); });
}

bool DeviceBuild::ended() const {
  const std::lock_guard lock(mutex_);
  return ending_.has_value();
}

/// False if it was stopped.
bool DeviceBuild::take_turn(const std::stop_token& stop) {
  if (ended()) return true;
  sandbox::SandboxedAnalysis analysis = toolchain_.analysis;
  analysis.stop = stop;
  const LogFields fields{{"module", program_->name().digest.substr(0, 12)},
                         {"target", std::string(name_of(target_.architecture))}};
  const auto note_problem = [&](const std::exception& error) {
    ++toolchain_.compiles_failed;
    const LogFields why{{"reason", error.what()}};
    if (may_log_more()) spdlog::warn("cannot compile for a device");
    if (first_problem_.empty()) first_problem_ = error.what();
  };
  for (bool compiled = false; !plan_ || next_ < plan_->size(); ++next_) {
    if (compiled && listeners_ > 0) return true;
    try {
      if (!plan_) plan_ = analysis.plan_module(program_->bytes());
      compiled = next_ < plan_->size() && add_unit((*plan_)[next_], analysis);
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return false;
      note_problem(error);
      // If even the first unit fails, the cause is more likely the machine than the module.
      if (next_ == 0) break;
      compiled = true;
    }
  }
  const std::lock_guard lock(mutex_);
  ending_ = first_problem_;
  return true;
}

/// True unless the unit was in the cache. Throws Error.
bool DeviceBuild::add_unit(const std::vector<uint32_t>& functions,
                           const sandbox::SandboxedAnalysis& analysis) {
  const ProgramName& program = program_->name();
  const std::string digest = sha256(fmt::format(
      "{}\n{}\n{}\n{} {}\n{}", build_identity(), compiler_->identity(), program.digest,
      name_of(target_.architecture), target_.explicit_bounds, fmt::join(functions, " ")));
  Unit unit{functions, owned_name(program.owner, digest + ".so")};
  const bool missing = !toolchain_.cache.read(unit.name);
  if (missing) compile(unit, analysis);
  const std::lock_guard lock(mutex_);
  finished_.push_back(std::move(unit));
  return missing;
}

/// A unit that is too much for the compiler is tried again with less effort.
void DeviceBuild::compile(Unit& unit, const sandbox::SandboxedAnalysis& analysis) try {
  const std::filesystem::path& folder = toolchain_.cache.folder();
  const std::chrono::seconds time_limit = compiler_->options().time_limit;
  std::filesystem::create_directories(folder);
  std::optional<std::string> code;
  for (Effort most = Effort::full; !code;) {
    const UnitSource source =
        analysis.translate(program_->bytes(), {unit.functions, most}, target_);
    const bool last = source.effort == Effort::none;
    try {
      code = compiler_->run(source, folder, time_limit, analysis.stop);
    } catch (const Error&) {
      if (last || analysis.stop.stop_requested()) throw;
    }
    if (!code && last) fail("the compiler needed more than {} s", time_limit.count());
    most = source.effort == Effort::full ? Effort::quick : Effort::none;
  }
  if (code->size() > wire::max_unit_bytes) {
    throw sandbox::Unsuitable(fmt::format("its code has {} MiB", code->size() >> 20));
  }
  trim_cache(folder, ".so", disk_limit_);
  write_checked(folder / unit.name, *code);
  ++toolchain_.compiles_done;
  const LogFields count{{"functions", std::to_string(unit.functions.size())}};
  spdlog::info("compiled for a device");
} catch (const sandbox::Unsuitable& error) {
  unit.name.clear();
  unit.refusal = error.what();
}

std::shared_ptr<DeviceBuild> DeviceBuilds::obtain(const std::shared_ptr<ServedProgram>& program,
                                                  const Target& target) {
  const Kind kind{target.architecture, target.explicit_bounds};
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const CCompiler>& compiler = compilers_[kind];
  if (!compiler) compiler = make_compiler(target);
  std::erase_if(builds_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<DeviceBuild>& known =
      builds_[{program->name().owner, program->name().digest, kind}];
  std::shared_ptr<DeviceBuild> build = known.lock();
  if (!build) {
    known = build =
        std::make_shared<DeviceBuild>(program, target, compiler, toolchain_, disk_limit_);
  }
  return build;
}

std::shared_ptr<const CCompiler> DeviceBuilds::make_compiler(const Target& target) const {
  const CCompiler& own = toolchain_.cache.compiler();
  if (target.architecture != Target::this_architecture() &&
      own.name().find("clang") == std::string::npos) {
    fail("its compiler is {}, which makes code only for {}; for {} it needs clang and lld",
         own.options().program, name_of(Target{}.architecture), name_of(target.architecture));
  }
  return std::make_shared<CCompiler>(own.options(), target);
}

}  // namespace ferry
