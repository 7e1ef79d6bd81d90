// Asks the scheduler where each loop is to run, and tells it how that went.

#include "server/gpu/client/client.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/base/error.hpp"
#include "common/wasm/null_guard.hpp"
#include "server/gpu/client/loop_run.hpp"
#include "server/schedule/processor.hpp"

namespace ferry {
namespace {

using opencl::code_of;
using opencl::Declined;
using opencl::LoopPages;
using opencl::request_about;

/// A loop that has been stopped this often stays on the threads.
constexpr uint32_t max_setbacks = 3;
constexpr uint32_t remembered_runs = 16;
/// No accelerator could gain on a loop that the threads finish so soon, so the scheduler is not
/// asked until such loops have added up to a turn.
constexpr double quick_seconds = 100e-6;

constexpr const char* placed_on_cpu = "the server runs with --place cpu";

}  // namespace

class OpenClClient::Loops {
 public:
  Loops(Descriptor service, Placement placement, const Module& module, LoopMemory& memory)
      : placement_(placement),
        memory_(memory),
        link_(std::move(service), memory.file(), module.bytes),
        residency_(memory, link_, null_guard_of(module)) {}

  LoopResult offer(const LoopLaunch& launch) {
    if (launch.loop.count == 0) return {};
    Loop& loop = loops_[code_of(launch)];
    is_dense_ = since_last_loop_.seconds() < quick_seconds;
    note_downloads();
    streak_ = std::exchange(last_loop_, &loop) == &loop ? streak_ + 1 : 1;
    std::string reason;
    try {
      reason = place(launch, loop);
      if (reason.empty()) return start(launch, loop);
    } catch (const Declined& declined) {
      reason = declined.reason;
      give_up(loop, declined, false);
    }
    ++tally_.on_threads;
    add_reason(reason);
    return {.threads = grant_ ? grant_->placed.threads() : 0};
  }

  void pass_over(std::string_view reason) {
    // Without OpenCL, nothing about the region itself is worth mending.
    add_reason(placement_ == Placement::cpu ? placed_on_cpu : reason);
  }

  void ran_on_cpu(const LoopLaunch& launch, double seconds) {
    if (launch.loop.count == 0) return;
    Loop& loop = loops_[code_of(launch)];
    if (!grant_ || !grant_->run)
      loop.quick_count = seconds < quick_seconds ? 2 * launch.loop.count : 0;
    since_last_loop_ = {};
    unasked_seconds_ += seconds;
    if (!grant_) return;
    const double downloading = residency_.download_seconds() - grant_->download_seconds;
    grant_->on_threads.set_run_seconds(seconds - downloading);
    grant_->on_threads.set_transfer_seconds(downloading);
    try {
      complete(launch, loop);
    } catch (const Declined& declined) {
      give_up(loop, declined, true);
    }
  }

  LoopTally finish_call() {
    // The threads have stopped in their share of a loop, and the accelerators may still be at work.
    if (grant_ && grant_->run) link_.close();
    grant_.reset();
    last_traffic_ = nullptr;
    unasked_seconds_ = 0;
    tally_.bytes_downloaded += residency_.bytes_downloaded();
    if (residency_.lost_pages()) retry_reason_ = link_.ending();
    tally_.retry |= residency_.lost_pages();
    retrying_ = tally_.retry;
    residency_.finish_call();
    if (const uint64_t count = tally_.on_opencl + tally_.on_threads; count > 0) passes_ = count;
    if (std::exchange(has_asked_, false)) report_call();
    return std::exchange(tally_, {});
  }

 private:
  /// Of one loop on one processor.
  struct Traffic {
    uint32_t runs = 0;
    double usual_upload = 0;
    double usual_download_seconds = 0;
  };
  struct Loop {
    opencl::LearnedWorkingSet lessons;
    uint32_t runs = 0;
    std::map<uint32_t, Traffic> traffic;
    /// Up to this many iterations it is too short to ask about.
    uint64_t quick_count = 0;
    uint32_t setbacks = 0;
    bool may_split = true;
    /// Why it is not offered to an accelerator again.
    std::string refusal;
  };
  /// A loop that has been placed and is not done.
  struct Grant {
    opencl::Placed placed;
    double download_seconds = 0;
    opencl::Stopwatch stopwatch = {};
    std::optional<opencl::LoopRun> run = {};
    opencl::Done::Timing on_threads = {};
  };

  void add_reason(std::string_view reason) {
    if (std::ranges::count(tally_.reasons, reason) == 0) tally_.reasons.emplace_back(reason);
  }

  /// Returns why the loop is all for the threads, or nothing. The usual reasons are not thrown,
  /// since a short loop may come by millions of times.
  std::string place(const LoopLaunch& launch, Loop& loop) {
    if (placement_ == Placement::cpu) return placed_on_cpu;
    if (retrying_) return retry_reason_;
    if (launch.loop.count > INT32_MAX) return "it has more than 2^31 iterations";
    // In these two, an iteration may rely on the one before it.
    if (launch.loop.threads == 1) return "it asks for one thread";
    if (launch.loop.schedule == omp::Schedule::fixed && launch.loop.chunk > 1) {
      loop.refusal = "its static schedule has a chunk size";
    }
    if (launch.loop.count <= loop.quick_count && unasked_seconds_ < schedule::turn_seconds &&
        link_.is_open() && !link_.greeting().places_all() && residency_.borrowed().empty()) {
      return loop.refusal.empty() ? "it is too short" : loop.refusal;
    }
    if (std::string reason = connect(launch); !reason.empty()) {
      return loop.refusal.empty() ? reason : loop.refusal;
    }
    read_context(launch.loop);
    has_asked_ = true;
    std::optional<opencl::Reply> reply = link_.ask(describe(launch, loop), launch.cancelled);
    if (!reply) opencl::session_ended(link_);
    if (!reply->problem().empty()) throw Declined{reply->problem()};
    const opencl::Placed& placed =
        grant_.emplace(Grant{std::move(*reply->mutable_placed()), residency_.download_seconds()})
            .placed;
    if (!placed.lessons().empty()) loop.lessons = opencl::LearnedWorkingSet(placed.lessons());
    return loop.refusal.empty() ? placed.reason() : loop.refusal;
  }

  std::string connect(const LoopLaunch& launch) {
    if (link_.is_open() && !link_.has_ended()) return {};
    if (!residency_.borrowed().empty()) opencl::session_ended(link_);
    std::string reason = link_.open(placement_ == Placement::opencl, launch.cancelled);
    if (reason.empty()) residency_.forget(link_.greeting().processors_size());
    return reason;
  }

  void read_context(const omp::Loop& loop) {
    const uint32_t size = std::min(loop.context_size, kernel_limits::context_bytes);
    const PageSet pages(pages_of(loop.context, size));
    if (residency_.fetch(pages) != pages) throw Declined{"it needs memory that the server lacks"};
    context_.resize(size / sizeof(uint32_t));
    if (!(pages & residency_.borrowed()).empty() ||
        ::pread(memory_.file(), context_.data(), std::span(context_).size_bytes(), loop.context) <
            0) {
      throw Declined{"its context cannot be read"};
    }
  }

  opencl::Request describe(const LoopLaunch& launch, Loop& loop) {
    const LoopPages pages = loop.lessons.pages(context_, launch.loop.count);
    opencl::Request request = request_about(code_of(launch));
    opencl::Place& place = *request.mutable_place();
    place.set_count(launch.loop.count);
    place.set_context(launch.loop.context);
    place.set_page_count(memory_.page_count());
    place.set_stack_room(launch.stack.pointer - std::min(launch.stack.low, launch.stack.pointer));
    place.set_depth_left(launch.depth_left);
    place.set_runs(++loop.runs);
    place.set_passes(std::max<uint64_t>(passes_, tally_.on_opencl + tally_.on_threads + 1));
    place.set_streak(streak_);
    place.set_read_bytes(pages.read.bytes());
    place.set_written_bytes(pages.written.bytes());
    place.set_threads_only(!loop.refusal.empty());
    place.set_may_split(loop.may_split && !launch.observes_team);
    for (int processor = 0; processor < link_.greeting().processors_size(); ++processor) {
      opencl::Place::Holding& holding = *place.add_holdings();
      const PageSet& held = residency_.borrowed(processor);
      holding.set_held_bytes((pages.read.empty() ? held : held & pages.read).bytes());
      const Traffic& traffic = loop.traffic[processor];
      if (traffic.runs >= 2) holding.set_usual_upload(traffic.usual_upload);
      holding.set_usual_download_seconds(traffic.usual_download_seconds);
    }
    return request;
  }

  LoopResult start(const LoopLaunch& launch, Loop& loop) {
    grant_->run.emplace(opencl::LoopRun::Context{memory_, link_, residency_, tally_}, launch,
                        grant_->placed, loop.lessons.pages(context_, launch.loop.count));
    if (const auto& first = grant_->placed.shares(0); first.processor() == 0) {
      return {.taken = launch.loop.count - first.count()};
    }
    complete(launch, loop);
    return {.ran = true};
  }

  void complete(const LoopLaunch& launch, Loop& loop) {
    const opencl::Placed& placed = grant_->placed;
    if (grant_->run) {
      grant_->run->finish();
      if (placed.shares_size() > 1) grant_->run->merge_shares();
      loop.lessons.needed(context_, launch.loop.count, grant_->run->pages());
      ++tally_.on_opencl;
    }
    opencl::Done done;
    done.set_seconds(grant_->stopwatch.seconds());
    for (const opencl::Placed::Share& share : placed.shares()) {
      const uint32_t processor = share.processor();
      const opencl::Done::Timing& timing = *done.add_timings() =
          processor == 0 ? grant_->on_threads : grant_->run->timing(processor);
      add_choice(tally_.choices, {link_.greeting().processors(static_cast<int>(processor)),
                                  placed.basis(), 1, share.count(), share.predicted_seconds(),
                                  timing.run_seconds() + timing.transfer_seconds()});
      if (placed.shares_size() > 1) continue;
      Traffic& traffic = loop.traffic[processor];
      traffic.usual_upload +=
          (static_cast<double>(timing.transfer_bytes()) - traffic.usual_upload) /
          std::clamp(traffic.runs++, 1U, remembered_runs);
      last_traffic_ = &traffic;
      downloads_before_ = residency_.download_seconds();
    }
    done.set_goes_on_unasked(!grant_->run && loop.quick_count != 0 && is_dense_);
    unasked_seconds_ = 0;
    return_grant(std::move(done));
  }

  /// The last loop answers for what the program has fetched since.
  void note_downloads() {
    if (Traffic* traffic = std::exchange(last_traffic_, nullptr)) {
      const double seconds = residency_.download_seconds() - downloads_before_;
      traffic->usual_download_seconds +=
          (seconds - traffic->usual_download_seconds) / std::min(traffic->runs, remembered_runs);
    }
  }

  void return_grant(opencl::Done done) {
    opencl::Request request;
    *request.mutable_done() = std::move(done);
    link_.tell(request);
    grant_.reset();
  }

  /// Throws Error if the threads cannot simply run the loop, and the whole call must run again.
  void give_up(Loop& loop, const Declined& declined, bool has_begun) {
    using enum Declined::Kind;
    // Without a grant, this loop had no part in the session's end.
    if (declined.kind == for_good || (declined.kind == session_ended && grant_) ||
        (declined.kind == setback && ++loop.setbacks == max_setbacks)) {
      loop.refusal = declined.reason;
    }
    if (grant_ && grant_->placed.shares_size() > 1) {
      loop.may_split = false;
      has_begun |= !residency_.borrowed(0).empty();
    }
    if (grant_) return_grant({});
    if (has_begun || (declined.kind == session_ended && !residency_.borrowed().empty())) {
      tally_.retry = true;
      retry_reason_ = declined.reason;
      throw Error(declined.reason);
    }
  }

  void report_call() {
    for (auto& [code, loop] : loops_) {
      if (!loop.lessons.take_news()) continue;
      opencl::Request request = request_about(code);
      request.set_lessons(loop.lessons.serialize());
      link_.tell(request);
    }
    opencl::Request request;
    request.set_end_call(true);
    link_.tell(request);
    if (link_.greeting().forgets()) residency_.forget(link_.greeting().processors_size());
  }

  Placement placement_;
  LoopMemory& memory_;
  opencl::Link link_;
  opencl::Residency residency_;
  std::map<LoopCode, Loop> loops_;
  const Loop* last_loop_ = nullptr;
  uint32_t streak_ = 0;
  Traffic* last_traffic_ = nullptr;
  double downloads_before_ = 0;
  opencl::Stopwatch since_last_loop_;
  /// The current loop came right after one on the threads.
  bool is_dense_ = false;
  /// What loops have taken on the threads since one was last placed.
  double unasked_seconds_ = 0;
  /// The start of the current loop's.
  std::vector<uint32_t> context_;
  std::optional<Grant> grant_;
  LoopTally tally_;
  /// How many loops the last call with any had.
  uint32_t passes_ = 1;
  bool has_asked_ = false;
  bool retrying_ = false;
  std::string retry_reason_;
};

OpenClClient::OpenClClient(Descriptor service, Placement placement, const Module& module,
                           LoopMemory& memory)
    : loops_(std::make_unique<Loops>(std::move(service), placement, module, memory)) {}
OpenClClient::~OpenClClient() = default;

LoopResult OpenClClient::offer(const LoopLaunch& launch) { return loops_->offer(launch); }

void OpenClClient::pass_over(std::string_view reason) { loops_->pass_over(reason); }

void OpenClClient::ran_on_cpu(const LoopLaunch& launch, std::chrono::nanoseconds time) {
  loops_->ran_on_cpu(launch, std::chrono::duration<double>(time).count());
}

LoopTally OpenClClient::finish_call() { return loops_->finish_call(); }

}  // namespace ferry
