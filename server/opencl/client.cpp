// Asks the scheduler where each loop is to run, and tells it how that went.

#include "server/opencl/client.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "server/opencl/loop_run.hpp"
#include "vm/support/error.hpp"

namespace ferry {
namespace {

using opencl::code_of;
using opencl::Declined;
using opencl::LoopPages;
using opencl::PageSet;
using opencl::request_about;

/// A loop that has been stopped this often stays on the threads.
constexpr uint32_t max_setbacks = 3;
/// No device could gain on a loop that the threads finish so soon, so the scheduler is not asked.
constexpr double quick_seconds = 100e-6;

}  // namespace

class OpenClClient::Loops {
 public:
  Loops(Descriptor service, Placement placement, const Module& module, LoopMemory& memory)
      : placement_(placement),
        memory_(memory),
        link_(std::move(service), memory.file(), module.bytes),
        residency_(memory, link_) {}

  LoopResult offer(const LoopLaunch& launch) {
    if (launch.loop.count == 0) return {};
    Loop& loop = loops_[code_of(launch)];
    std::string reason;
    try {
      reason = place(launch, loop);
      if (reason.empty()) return start(launch, loop);
    } catch (const Declined& declined) {
      reason = declined.reason;
      give_up(loop, declined, false);
    }
    ++tally_.on_threads;
    if (std::ranges::find(tally_.reasons, reason) == tally_.reasons.end()) {
      tally_.reasons.push_back(std::move(reason));
    }
    return {};
  }

  void ran_on_cpu(const LoopLaunch& launch, double seconds) {
    if (launch.loop.count == 0) return;
    Loop& loop = loops_[code_of(launch)];
    if (!turn_ || !turn_->run)
      loop.quick_count = seconds < quick_seconds ? 2 * launch.loop.count : 0;
    if (!turn_) return;
    const double downloading = residency_.download_seconds() - turn_->download_seconds;
    turn_->on_threads.set_run_seconds(seconds - downloading);
    turn_->on_threads.set_transfer_seconds(downloading);
    try {
      complete(launch, loop);
    } catch (const Declined& declined) {
      give_up(loop, declined, true);
    }
  }

  LoopTally finish_call() {
    // The threads have stopped in their share of a loop, and the devices may still be at work.
    if (turn_ && turn_->run) link_.close();
    turn_.reset();
    tally_.bytes_downloaded += residency_.bytes_downloaded();
    if (residency_.lost_pages()) retry_reason_ = "the driver crashed or hung";
    tally_.retry |= residency_.lost_pages();
    retrying_ = tally_.retry;
    residency_.finish_call();
    if (const uint32_t count = tally_.on_opencl + tally_.on_threads; count > 0) passes_ = count;
    if (std::exchange(has_asked_, false)) report_call();
    return std::exchange(tally_, {});
  }

 private:
  struct Uploads {
    uint32_t runs = 0;
    double usual_bytes = 0;
  };
  struct Loop {
    opencl::LoopLessons lessons;
    uint32_t runs = 0;
    std::map<uint32_t, Uploads> uploads;
    /// Up to this many iterations it is too short to ask about.
    uint64_t quick_count = 0;
    uint32_t setbacks = 0;
    bool may_split = true;
    /// Why it is not offered to a device again.
    std::string refusal;
  };
  /// A loop that has been placed and is not done.
  struct Turn {
    opencl::Placed placed;
    double download_seconds = 0;
    opencl::Stopwatch stopwatch = {};
    std::optional<opencl::LoopRun> run = {};
    opencl::Done::Timing on_threads = {};
  };

  /// Returns why the loop is all for the threads, or nothing. The usual reasons are not thrown,
  /// since a short loop may come by millions of times.
  std::string place(const LoopLaunch& launch, Loop& loop) {
    if (placement_ == Placement::cpu) return "the server runs with --place cpu";
    if (retrying_) return retry_reason_;
    if (launch.loop.count > INT32_MAX) return "it has more than 2^31 iterations";
    if (launch.loop.count <= loop.quick_count && link_.is_open() &&
        !link_.greeting().places_all() && residency_.borrowed().empty()) {
      return loop.refusal.empty() ? "it is too short" : loop.refusal;
    }
    if (std::string reason = connect(launch); !reason.empty()) {
      return loop.refusal.empty() ? reason : loop.refusal;
    }
    read_context(launch.loop);
    has_asked_ = true;
    std::optional<opencl::Reply> reply = link_.ask(describe(launch, loop), launch.cancelled);
    if (!reply) opencl::driver_died();
    if (!reply->problem().empty()) throw Declined{reply->problem()};
    const opencl::Placed& placed =
        turn_.emplace(Turn{std::move(*reply->mutable_placed()), residency_.download_seconds()})
            .placed;
    if (!placed.lessons().empty()) loop.lessons = opencl::LoopLessons(placed.lessons());
    return loop.refusal.empty() ? placed.reason() : loop.refusal;
  }

  std::string connect(const LoopLaunch& launch) {
    if (link_.is_open() && !link_.has_ended()) return {};
    if (!residency_.borrowed().empty()) opencl::driver_died();
    std::string reason = link_.open(placement_ == Placement::opencl, launch.cancelled);
    if (reason.empty()) residency_.forget(link_.greeting().devices_size());
    return reason;
  }

  void read_context(const omp::Loop& loop) {
    const uint32_t size = std::min(loop.context_size, kernel_limits::context_bytes);
    const PageSet pages(opencl::pages_of(loop.context, size));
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
    place.set_passes(std::max(passes_, tally_.on_opencl + tally_.on_threads + 1));
    place.set_read_bytes(pages.read.bytes());
    place.set_written_bytes(pages.written.bytes());
    place.set_threads_only(!loop.refusal.empty());
    place.set_may_split(loop.may_split);
    for (int device = 0; device < link_.greeting().devices_size(); ++device) {
      opencl::Place::Holding& holding = *place.add_holdings();
      const PageSet& held = residency_.borrowed(device);
      holding.set_held_bytes((pages.read.empty() ? held : held & pages.read).bytes());
      const Uploads& uploads = loop.uploads[device];
      if (uploads.runs >= 2) holding.set_usual_upload(uploads.usual_bytes);
    }
    return request;
  }

  LoopResult start(const LoopLaunch& launch, Loop& loop) {
    turn_->run.emplace(opencl::LoopRun::Context{memory_, link_, residency_, tally_}, launch,
                       turn_->placed, loop.lessons.pages(context_, launch.loop.count));
    if (const auto& first = turn_->placed.shares(0); first.device() == 0) {
      return {.taken = launch.loop.count - first.count()};
    }
    complete(launch, loop);
    return {LoopResult::Kind::ran};
  }

  void complete(const LoopLaunch& launch, Loop& loop) {
    const opencl::Placed& placed = turn_->placed;
    if (turn_->run) {
      turn_->run->finish();
      if (placed.shares_size() > 1) turn_->run->merge_shares();
      loop.lessons.needed(context_, launch.loop.count, turn_->run->pages());
      ++tally_.on_opencl;
    }
    opencl::Done done;
    done.set_seconds(turn_->stopwatch.seconds());
    for (const opencl::Placed::Share& share : placed.shares()) {
      const uint32_t device = share.device();
      const opencl::Done::Timing& timing = *done.add_timings() =
          device == 0 ? turn_->on_threads : turn_->run->timing(device);
      add_choice(tally_.choices, {link_.greeting().devices(static_cast<int>(device)),
                                  placed.basis(), 1, share.count(), share.predicted_seconds(),
                                  timing.run_seconds() + timing.transfer_seconds()});
      if (placed.shares_size() > 1) continue;
      Uploads& uploads = loop.uploads[device];
      uploads.usual_bytes += (static_cast<double>(timing.transfer_bytes()) - uploads.usual_bytes) /
                             std::clamp(uploads.runs++, 1U, 16U);
    }
    end_turn(std::move(done));
  }

  void end_turn(opencl::Done done) {
    opencl::Request request;
    *request.mutable_done() = std::move(done);
    link_.tell(request);
    turn_.reset();
  }

  /// Throws Error if the threads cannot simply run the loop, and the whole call must run again.
  void give_up(Loop& loop, const Declined& declined, bool has_begun) {
    using enum Declined::Kind;
    // Without a turn, this loop had no part in the driver's end.
    if (declined.kind == for_good || (declined.kind == driver_died && turn_) ||
        (declined.kind == setback && ++loop.setbacks == max_setbacks)) {
      loop.refusal = declined.reason;
    }
    if (turn_ && turn_->placed.shares_size() > 1) {
      loop.may_split = false;
      has_begun |= !residency_.borrowed(0).empty();
    }
    if (turn_) end_turn({});
    if (has_begun || (declined.kind == driver_died && !residency_.borrowed().empty())) {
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
    if (link_.greeting().forgets()) residency_.forget(link_.greeting().devices_size());
  }

  Placement placement_;
  LoopMemory& memory_;
  opencl::Link link_;
  opencl::Residency residency_;
  std::map<LoopCode, Loop> loops_;
  /// The start of the current loop's.
  std::vector<uint32_t> context_;
  std::optional<Turn> turn_;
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

void OpenClClient::ran_on_cpu(const LoopLaunch& launch, std::chrono::nanoseconds time) {
  loops_->ran_on_cpu(launch, std::chrono::duration<double>(time).count());
}

LoopTally OpenClClient::finish_call() { return loops_->finish_call(); }

}  // namespace ferry
