// A loop is run by trial. The kernel gets the pages that it needed last time; if it touches any
// other it stops and names it, its writes are undone, and it runs again with more. Whatever else
// stops it, a trap included, is left for the threads to meet, so they decide the outcome.

#include "server/opencl/client.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "server/opencl/lessons.hpp"
#include "server/opencl/link.hpp"
#include "server/opencl/residency.hpp"
#include "vm/support/error.hpp"

namespace ferry {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using opencl::LoopPages;
using opencl::pages_of;
using opencl::PageSet;

/// From this round on, a kernel that creeps through memory is given ever more than it asks for.
constexpr uint32_t exact_rounds = 8;
constexpr uint32_t max_rounds = 28;
/// Readable runs this close are joined, because a kernel checks one run fastest.
constexpr uint32_t bridged_pages = 8;
/// A loop that has been stopped this often stays on the threads.
constexpr uint32_t max_setbacks = 3;
constexpr auto build_poll_interval = std::chrono::milliseconds(10);

constexpr const char* driver_died = "the driver crashed or hung";

/// Thrown where a loop turns out to belong on the threads. Guest memory is unchanged.
struct Declined {
  std::string reason;
};

LoopCode code_of(const LoopLaunch& launch) {
  const bool reduces = launch.loop.partial_size != 0;
  return {launch.body, reduces ? launch.init : 0, reduces ? launch.merge : 0,
          launch.loop.partial_size, launch.loop.context_size};
}

opencl::Request request_about(const LoopCode& code) {
  opencl::Request request;
  encode(code, *request.mutable_loop());
  return request;
}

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
    std::string reason = loop.refusal;
    try {
      if (reason.empty()) reason = place(launch, loop);
      if (reason.empty()) run(launch, loop);
    } catch (const Declined& declined) {
      reason = declined.reason;
    }
    if (reason.empty()) {
      ++tally_.on_opencl;
      return {LoopResult::Kind::ran};
    }
    ++tally_.on_threads;
    if (std::ranges::find(tally_.reasons, reason) == tally_.reasons.end()) {
      tally_.reasons.push_back(std::move(reason));
    }
    return {};
  }

  void ran_on_cpu(const LoopLaunch& launch, Seconds time) {
    if (launch.loop.count == 0) return;
    loops_[code_of(launch)].lessons.ran_on_threads(launch.loop.count, time.count());
  }

  LoopTally finish_call() {
    tally_.bytes_downloaded = residency_.bytes_downloaded();
    tally_.retry |= residency_.lost_pages();
    retrying_ = tally_.retry;
    residency_.finish_call();
    for (auto& [code, loop] : loops_) {
      if (!loop.lessons.take_news()) continue;
      opencl::Request request = request_about(code);
      request.set_lessons(loop.lessons.serialize());
      link_.tell(request);
    }
    return std::exchange(tally_, {});
  }

 private:
  struct Loop {
    /// Once it is built and known to the current session.
    std::optional<opencl::Kernel> kernel;
    Clock::time_point next_poll;
    opencl::LoopLessons lessons;
    uint32_t setbacks = 0;
    /// Why it is not offered again.
    std::string refusal;
  };

  /// Returns why the loop is for the threads, or nothing. The usual reasons are not thrown, since
  /// a short loop may come by millions of times.
  std::string place(const LoopLaunch& launch, Loop& loop) {
    if (placement_ == Placement::cpu) return "the server runs with --place cpu";
    if (retrying_) return driver_died;
    if (launch.loop.count > INT32_MAX) return "it has more than 2^31 iterations";
    if (std::string reason = connect(launch); !reason.empty()) return reason;
    if (!loop.kernel) prepare(launch, loop);
    if (!loop.kernel) return "its kernel is still being built";
    if (loop.kernel->call_depth() > launch.depth_left ||
        uint64_t{launch.stack.low} + loop.kernel->stack_size() > launch.stack.pointer) {
      return "the stack is nearly full";
    }
    read_context(launch.loop);
    if (placement_ == Placement::opencl) return {};
    const LoopPages pages = loop.lessons.pages(context_);
    const PageSet& borrowed = residency_.borrowed();
    const LoopSituation situation{
        .timings = loop.lessons.timings(launch.loop.count),
        .iterations = launch.loop.count,
        .bytes_on_device = (pages.read.empty() ? borrowed : borrowed & pages.read).bytes(),
        .bytes_left_behind = (pages.written - borrowed).bytes(),
        .loops_so_far = tally_.on_opencl + tally_.on_threads + 1};
    if (prefer_gpu(situation)) return {};
    return situation.timings.threads.samples < 2 ? "it is being timed on the threads"
                                                 : "the threads are quicker";
  }

  std::string connect(const LoopLaunch& launch) {
    if (link_.is_open() && !link_.has_ended()) return {};
    if (!residency_.borrowed().empty()) give_up();
    std::string reason = link_.open(placement_ == Placement::opencl, launch.cancelled);
    if (reason.empty()) {
      residency_.forget();
      for (auto& entry : loops_) entry.second.kernel.reset();
    }
    return reason;
  }

  /// The process has ended.
  [[noreturn]] void give_up() {
    if (residency_.borrowed().empty()) throw Declined{driver_died};
    tally_.retry = true;
    throw Error(driver_died);
  }

  /// A loop that the process fails over or turns down is not offered again.
  opencl::Reply ask(const opencl::Request& request, const LoopLaunch& launch, Loop& loop) {
    std::optional<opencl::Reply> reply = link_.ask(request, launch.cancelled);
    loop.refusal = reply ? reply->problem() : driver_died;
    if (!reply) give_up();
    if (!loop.refusal.empty()) throw Declined{loop.refusal};
    return std::move(*reply);
  }

  void prepare(const LoopLaunch& launch, Loop& loop) {
    const bool wait = placement_ == Placement::opencl;
    if (!wait && Clock::now() < loop.next_poll) return;
    loop.next_poll = Clock::now() + build_poll_interval;
    opencl::Request request = request_about(code_of(launch));
    request.set_prepare(wait);
    const opencl::Kernel kernel = ask(request, launch, loop).kernel();
    if (!kernel.built()) return;
    if (!kernel.lessons().empty()) loop.lessons = opencl::LoopLessons(kernel.lessons());
    loop.kernel = kernel;
  }

  void require(const PageSet& pages) {
    if (residency_.fetch(pages) != pages) throw Declined{"it needs memory that the server lacks"};
  }

  void read_context(const omp::Loop& loop) {
    const uint32_t size = std::min(loop.context_size, kernel_limits::context_bytes);
    const PageSet pages(pages_of(loop.context, size));
    require(pages);
    context_.resize(size / sizeof(uint32_t));
    if (!(pages & residency_.borrowed()).empty() ||
        ::pread(memory_.file(), context_.data(), std::span(context_).size_bytes(), loop.context) <
            0) {
      throw Declined{"its context cannot be read"};
    }
  }

  void run(const LoopLaunch& launch, Loop& loop) {
    LoopPages pages = loop.lessons.pages(context_);
    pages.read = residency_.fetch(pages.read);
    pages.written = pages.written & pages.read;
    const PageSet result(pages_of(launch.loop.result, launch.loop.partial_size));
    require(result);

    for (uint32_t round = 0; round < max_rounds; ++round) {
      const opencl::Launched outcome =
          try_once(launch, loop, {pages.read | result, pages.written | result}, round == 0);
      if (outcome.finished()) return loop.lessons.needed(context_, pages);
      if (!outcome.obstacle().empty()) set_back(loop, outcome.obstacle());

      const PageSet written = decode(outcome.wants_to_write());
      const PageSet read = decode(outcome.wants_to_read()) | written;
      if (residency_.fetch(read) != read) set_back(loop, "it needs memory that the server lacks");
      const uint32_t margin = round < exact_rounds ? 0 : 1 << (round - exact_rounds);
      pages.read = pages.read | residency_.fetch(read.widened(margin));
      pages.written = pages.written | (written.widened(margin) & pages.read);
    }
    set_back(loop, "it wanders through too much memory");
  }

  [[noreturn]] static void set_back(Loop& loop, const std::string& reason) {
    if (++loop.setbacks == max_setbacks) loop.refusal = reason;
    throw Declined{reason};
  }

  opencl::Launched try_once(const LoopLaunch& launch, Loop& loop, const LoopPages& pages,
                            bool likely_to_finish) {
    const PageSet readable = residency_.fetch(pages.read.bridged(bridged_pages));
    const Clock::time_point start = Clock::now();
    const PageSet uploads = residency_.take_uploads(readable);
    // Copying pages aside on the device is much cheaper than uploading them again.
    const PageSet kept = likely_to_finish ? pages.written & residency_.borrowed() : pages.written;

    opencl::Request request = request_about(code_of(launch));
    opencl::Launch& details = *request.mutable_launch();
    details.set_count(launch.loop.count);
    details.set_context(launch.loop.context);
    details.set_result(launch.loop.result);
    details.set_page_count(memory_.page_count());
    encode(uploads, *details.mutable_upload());
    encode(readable, *details.mutable_readable());
    encode(pages.written, *details.mutable_writable());
    encode(kept, *details.mutable_keep());
    opencl::Launched outcome;
    try {
      outcome = ask(request, launch, loop).launched();
    } catch (const Declined&) {
      residency_.spoil(uploads);
      throw;
    }

    tally_.kernel_seconds += outcome.kernel_seconds();
    tally_.bytes_uploaded += uploads.bytes();
    if (outcome.finished()) {
      loop.lessons.ran_on_device(launch.loop.count, Seconds(Clock::now() - start).count());
      residency_.borrow(pages.written);
    } else {
      residency_.spoil(pages.written - kept);
    }
    return outcome;
  }

  Placement placement_;
  LoopMemory& memory_;
  opencl::Link link_;
  opencl::Residency residency_;
  std::map<LoopCode, Loop> loops_;
  /// The start of the current loop's.
  std::vector<uint32_t> context_;
  LoopTally tally_;
  bool retrying_ = false;
};

OpenClClient::OpenClClient(Descriptor service, Placement placement, const Module& module,
                           LoopMemory& memory)
    : loops_(std::make_unique<Loops>(std::move(service), placement, module, memory)) {}
OpenClClient::~OpenClClient() = default;

LoopResult OpenClClient::offer(const LoopLaunch& launch) { return loops_->offer(launch); }

void OpenClClient::ran_on_cpu(const LoopLaunch& launch, std::chrono::nanoseconds time) {
  loops_->ran_on_cpu(launch, time);
}

LoopTally OpenClClient::finish_call() { return loops_->finish_call(); }

}  // namespace ferry
