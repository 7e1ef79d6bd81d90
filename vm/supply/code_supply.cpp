#include "vm/supply/code_supply.hpp"

#include <poll.h>

#include <algorithm>
#include <numeric>

#include "common/base/background_thread.hpp"
#include "common/base/file.hpp"
#include "common/base/free_memory.hpp"
#include "common/base/kernel_files.hpp"
#include "common/base/sha256.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

constexpr auto sample_interval = 4ms;
/// Reading the samples takes a pass over all functions, so it is done only after so many.
constexpr uint32_t ticks_per_review = 4;
/// A program that has not been in the interpreter for `quiet_after` is sampled less often.
constexpr auto quiet_after = 1s;
constexpr auto quiet_interval = 100ms;
/// Less bytecode than this, with little heat, waits for more. Each such wait is twice the last, so
/// that a program which keeps reaching new functions does not start a compiler for each.
constexpr size_t small_job_bytes = 8 << 10;
constexpr auto first_small_job_pause = 50ms;
constexpr auto longest_small_job_pause = 1min;
/// A compiler may have failed for want of memory or disk, which can pass.
constexpr auto pause_after_failure = 5min;
/// How often a wait looks for an interrupt, which may come from a signal handler.
constexpr auto interrupt_interval = 10ms;

/// Whether other work leaves no processor to a job of idle priority.
bool processors_are_busy() {
  // The count includes the thread that asks, and the job.
  return kernel_number("/proc/stat", "procs_running").value_or(0) >= usable_processors() + 2;
}

}  // namespace

CodeSupply::CodeSupply(DeviceTier& tier, Options options)
    : tier_(tier),
      module_(tier.instance().module()),
      options_(std::move(options)),
      codec_(PackHeader::of(sha256(as_text(module_.bytes)), tier.target())),
      cache_(options_.cache, codec_),
      small_job_pause_(first_small_job_pause) {
  if (!options_.file.empty()) {
    load_file();
    return;
  }
  read_cache();
  if (lacking_functions().empty()) return;
  try {
    setup_ = CompileSetup::find(tier.target().architecture);
    if (!options_.whole_module) earlier_runs_ = Heat::decode(codec_, cache_.read_note());
    if (forget_compiled(earlier_runs_)) earlier_runs_.wasted_wait = {};
    start_thread();
  } catch (const std::runtime_error& error) {
    obstacle_ = error.what();
    stage_ = Stage::ended;
  }
}

CodeSupply::~CodeSupply() { stop_thread(); }

void CodeSupply::load_file() {
  const std::vector<uint8_t> bytes = read_file(options_.file);
  try {
    for (const PackRecord& record : read_pack(as_text(bytes), codec_.header())) {
      take(record, "file");
    }
  } catch (const Error& error) {
    fail("{} {}", options_.file.native(), error.what());
  }
}

bool CodeSupply::lacks(uint32_t function) const {
  return function >= module_.imported_functions() && function < module_.functions.size() &&
         !tier_.has(function) && !refusals_.contains(function);
}

std::vector<uint32_t> CodeSupply::lacking_functions() const {
  std::vector<uint32_t> functions;
  for (uint32_t function = 0; function < module_.functions.size(); ++function) {
    if (lacks(function)) functions.push_back(function);
  }
  return functions;
}

/// Whether the record has brought anything new. Throws Error.
bool CodeSupply::take(const PackRecord& record, const char* source) {
  bool is_new = false;
  for (const uint32_t function : record.functions) {
    if (record.kind == PackRecord::Kind::refusal && lacks(function)) {
      refusals_[function] = printable(record.content);
      is_new = true;
    } else if (record.kind == PackRecord::Kind::unit) {
      is_new = is_new || lacks(function) || refusals_.contains(function);
    }
  }
  if (is_new && record.kind == PackRecord::Kind::unit) {
    try {
      tier_.install(record.content);
    } catch (const Error& error) {
      fail("has code that cannot be loaded: {}", error.what());
    }
    for (const uint32_t function : record.functions) refusals_.erase(function);
    source_ = source;
  }
  if (is_new) last_arrival_ = Steady::now();
  return is_new;
}

void CodeSupply::read_cache() {
  cache_.read_new([&](const PackRecord& record) {
    try {
      take(record, "cache");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // Its functions are compiled again, and a failure to load those is reported.
    }
  });
}

void CodeSupply::start_thread() {
  wake_.emplace();
  stage_ = options_.whole_module ? Stage::hurrying : Stage::watching;
  thread_ = background_thread([this] { work(); });
}

void CodeSupply::stop_thread() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stage_ = Stage::ended;
  }
  wake_->set();
  thread_.join();
}

void CodeSupply::work() {
  std::unique_lock lock(mutex_);
  Steady::time_point last_interpreted = Steady::now();
  uint32_t ticks = 0;
  try {
    for (bool review = true; stage_ != Stage::ended;) {
      if (job_) collect_job();
      if (!job_ && (review || stage_ == Stage::hurrying)) start_job();
      changed_.notify_all();
      if (stage_ == Stage::ended) break;

      const bool quiet =
          stage_ == Stage::watching && Steady::now() > last_interpreted + quiet_after;
      const std::chrono::milliseconds interval = quiet ? quiet_interval : sample_interval;
      pollfd files[] = {{wake_->file(), POLLIN, 0}, {job_ ? job_->descriptor() : -1, POLLIN, 0}};
      lock.unlock();
      const bool is_tick = ::poll(files, 2, static_cast<int>(interval.count())) == 0;
      lock.lock();
      if (files[0].revents != 0) wake_->clear();
      if (stage_ == Stage::hurrying && job_is_idle_) {
        // Its priority cannot be raised, and starting again loses what it has done.
        job_is_idle_ = false;
        if (job_ && processors_are_busy()) end_job();
      }
      review = !is_tick || quiet || ticks == ticks_per_review;
      if (review && ticks != 0) {
        const uint64_t before = sample_count_;
        note_samples(std::exchange(ticks, 0));
        if (sample_count_ != before) last_interpreted = Steady::now();
      }
      if (is_tick && stage_ == Stage::watching) {
        tier_.sample();
        ++ticks;
      }
    }
    end_job();
    note_samples(ticks);
    save_heat();
  } catch (const std::exception& error) {
    stage_ = Stage::ended;
    give_up(error.what());
  }
  cache_.release();
  changed_.notify_all();
}

void CodeSupply::note_samples(uint32_t ticks) {
  samples_ = tier_.samples();
  const uint64_t count = std::accumulate(samples_.begin(), samples_.end(), uint64_t{0});
  interpreted_ticks_ += std::min<uint64_t>(count - std::exchange(sample_count_, count), ticks);
}

Heat::Duration CodeSupply::interpreted_time() const {
  return static_cast<int64_t>(interpreted_ticks_) * sample_interval;
}

/// Whether there were any.
bool CodeSupply::forget_compiled(Heat& heat) const {
  return std::erase_if(heat.times, [&](const auto& entry) { return !lacks(entry.first); }) != 0;
}

/// Of this run and the earlier ones.
Heat CodeSupply::heat() const {
  Heat heat = earlier_runs_;
  forget_compiled(heat);
  // Threads that are sampled at once share the tick.
  const double sample_time = static_cast<double>(interpreted_time().count()) /
                             static_cast<double>(std::max<uint64_t>(sample_count_, 1));
  for (uint32_t function = 0; function < samples_.size(); ++function) {
    if (!lacks(function) || !tier_.has_interpreted(function)) continue;
    heat.times[function] += Heat::Duration(static_cast<int64_t>(samples_[function] * sample_time));
  }
  return heat;
}

/// Whether a job should start in the background.
bool CodeSupply::is_due(const Heat& heat) {
  if (heat.total() >= Heat::worth_compiling) return is_warm_ = true;
  if (!is_warm_ || heat.times.empty()) return false;
  size_t bytes = 0;
  for (const auto& [function, time] : heat.times) bytes += module_.functions[function].body.size();
  if (bytes >= small_job_bytes) return true;
  if (Steady::now() < next_small_job_) return false;
  small_job_pause_ = std::min<Steady::duration>(small_job_pause_ * 2, longest_small_job_pause);
  next_small_job_ = Steady::now() + small_job_pause_;
  return true;
}

void CodeSupply::start_job() {
  const bool hurrying = stage_ == Stage::hurrying;
  if (hurrying && !obstacle_.empty()) stage_ = Stage::ended;
  if (stage_ == Stage::ended) return;
  if (!hurrying && (Steady::now() < next_attempt_ || !is_due(heat()))) return;

  // The cache is read after the claim, so that nothing which another run has added is made again.
  const bool claimed = cache_.claim();
  read_cache();
  const Heat wanted = heat();
  const std::vector<uint32_t> lacking = lacking_functions();
  const bool is_done = options_.whole_module ? lacking.empty() : wanted.times.empty();
  if (lacking.empty() || (hurrying && (is_done || (!claimed && !options_.whole_module)))) {
    stage_ = Stage::ended;
  }
  if (is_done) cache_.release();
  if (is_done || !claimed) return;
  try {
    namespace request = compile_request;
    if (options_.whole_module) {
      job_.emplace(*setup_, module_, codec_, request::all, std::vector<uint32_t>{}, lacking);
    } else {
      job_.emplace(*setup_, module_, codec_, hurrying ? request::awaited : request::background,
                   wanted.hot_functions(), wanted.other_functions());
    }
    job_is_idle_ = !hurrying;
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void CodeSupply::collect_job() try {
  const bool goes_on = job_->collect([&](const PackRecord& record) {
    try {
      if (take(record, "compiler")) cache_.append(record);
    } catch (const Error& error) {
      fail("what {} has made {}", setup_->compiler.native(), error.what());
    }
    obstacle_.clear();
  });
  if (!goes_on) end_job();
} catch (const Error& error) {
  give_up(error.what());
}

void CodeSupply::end_job() {
  job_.reset();
  cache_.release();
}

void CodeSupply::give_up(const std::string& reason) {
  end_job();
  obstacle_ = reason;
  next_attempt_ = Steady::now() + pause_after_failure;
  if (stage_ == Stage::hurrying) stage_ = Stage::ended;
}

void CodeSupply::save_heat() {
  if (options_.whole_module || !obstacle_.empty() || sample_count_ == 0) return;
  if (const Heat left = heat(); left.total().count() > 0) cache_.write_note(left.encode(codec_));
}

template <typename Ready>
bool CodeSupply::wait(std::unique_lock<std::mutex>& lock, Steady::time_point limit,
                      const std::function<bool()>& interrupted, Ready ready) {
  while (!ready()) {
    if (interrupted() || Steady::now() >= limit) return false;
    changed_.wait_until(lock, std::min(limit, Steady::now() + interrupt_interval));
  }
  return true;
}

bool CodeSupply::await_code(const std::function<bool()>& interrupted) {
  if (!options_.whole_module || !options_.file.empty()) return true;
  std::unique_lock lock(mutex_);
  const auto is_settled = [&] {
    return stage_ == Stage::ended && (!expects_server_ || lacking_functions().empty());
  };
  if (!wait(lock, Steady::time_point::max(), interrupted, is_settled)) return false;
  if (lacking_functions().empty()) return true;
  fail("the native tier has no code: {}{}", obstacle_.empty() ? "compiling has ended" : obstacle_,
       server_problem_);
}

void CodeSupply::finish(Steady::time_point limit, const std::function<bool()>& interrupted) {
  std::unique_lock lock(mutex_);
  const Steady::time_point start = Steady::now();
  if (stage_ == Stage::watching && obstacle_.empty() && !interrupted()) {
    using std::chrono::duration_cast;
    forget_compiled(earlier_runs_);
    note_samples(ticks_per_review);
    const Heat::Duration allowed = allowed_wait(earlier_runs_, interpreted_time(),
                                                duration_cast<Heat::Duration>(start - started_));
    if (allowed.count() > 0) {
      stage_ = Stage::hurrying;
      wake_->set();
      const bool finished = wait(lock, std::min(limit, start + allowed), interrupted,
                                 [&] { return stage_ == Stage::ended; });
      const bool in_vain = !finished && last_arrival_ < start;
      earlier_runs_.wasted_wait =
          duration_cast<Heat::Duration>(in_vain ? Steady::now() - start : 0s);
    }
  }
  lock.unlock();
  stop_thread();
}

std::string CodeSupply::source() const {
  const std::lock_guard lock(mutex_);
  return source_;
}

std::string CodeSupply::why_interpreted() const {
  const std::lock_guard lock(mutex_);
  if (!obstacle_.empty()) return obstacle_ + server_problem_;
  for (const auto& [function, reason] : refusals_) {
    if (!tier_.has_interpreted(function)) continue;
    return fmt::format("{} cannot be compiled: {}", module_.function_name(function), reason);
  }
  if (!options_.file.empty()) return options_.file.native() + " holds only some functions";
  std::string reason = is_warm_ ? "code was still being compiled"
                                : "the interpreter's time was too short to start a compiler for";
  if (!cache_.problem().empty()) reason += ", and the cache is not used: " + cache_.problem();
  return reason;
}

std::optional<WantedCode> CodeSupply::wanted_code() {
  const std::lock_guard lock(mutex_);
  WantedCode wanted{tier_.target(), lacking_functions()};
  wanted.target.portable = true;
  if (obstacle_.empty() || wanted.functions.empty()) return std::nullopt;
  return wanted;
}

void CodeSupply::accept_code(std::string_view pack) {
  const std::vector<PackRecord> records = read_pack(pack, codec_.header());
  const std::lock_guard lock(mutex_);
  for (const PackRecord& record : records) {
    if (take(record, "server")) cache_.append(record);
  }
  if (!job_) cache_.release();
  changed_.notify_all();
}

void CodeSupply::expect_code() {
  const std::lock_guard lock(mutex_);
  expects_server_ = true;
}

void CodeSupply::expect_no_code(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  expects_server_ = false;
  server_problem_ = reason.empty() ? "" : "; and no code came from the server: " + reason;
  changed_.notify_all();
}

}  // namespace ferry
