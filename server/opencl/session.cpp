#include "server/opencl/session.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "server/opencl/launcher.hpp"
#include "vm/support/error.hpp"
#include "vm/support/mapping.hpp"
#include "vm/support/sha256.hpp"

namespace ferry::opencl {
namespace {

constexpr size_t max_loops = 1024;

class Session {
 public:
  Session(const Descriptor& memory_file, Station& station, Watchdog& watchdog)
      : file_(memory_file),
        host_(kernel_limits::memory_bytes, PROT_READ | PROT_WRITE, memory_file.get()),
        station_(station),
        watchdog_(watchdog),
        memory_(station.take_memory()) {}

  ~Session() {
    // An upload may still be reading from the mapping.
    const Watchdog::Guard guard = watchdog_.guard_request();
    ::clFinish(memory_->queue()());
    station_.return_memory(std::move(memory_));
  }

  /// Returns whether the request has a reply.
  bool serve(Request& request, Reply& reply) {
    switch (request.kind_case()) {
      case Request::kModule:
        module_ = std::make_shared<const std::string>(std::move(*request.mutable_module()));
        hash_ = sha256(*module_);
        return false;
      case Request::kLessons:
        if (const auto loop = loops_.find(decode(request.loop())); loop != loops_.end()) {
          loop->second.kernel->keep_lessons(request.lessons());
        }
        return false;
      case Request::kPrepare:
        prepare(decode(request.loop()), request.prepare(), *reply.mutable_kernel());
        return true;
      case Request::kLaunch:
        launch(decode(request.loop()), request.launch(), *reply.mutable_launched());
        return true;
      default:
        download(decode(request.download()));
        return true;
    }
  }

 private:
  struct PreparedLoop {
    std::shared_ptr<CachedKernel> kernel;
    std::optional<Launcher> launcher = {};
  };

  void prepare(const LoopCode& code, bool wait, Kernel& reply) {
    if (!module_) fail("the worker has sent no module");
    auto loop = loops_.find(code);
    if (loop == loops_.end()) {
      if (loops_.size() == max_loops) fail("the program has more than {} loops", max_loops);
      auto kernel = station_.kernels().find_or_start(hash_, module_, code);
      if (!kernel) return;
      loop = loops_.emplace(code, PreparedLoop{std::move(kernel)}).first;
    }
    const CachedKernel& kernel = *loop->second.kernel;
    if (!wait && !kernel.ready()) return;
    const BuiltKernel& built = kernel.get();
    const Watchdog::Guard guard = watchdog_.guard_request();
    loop->second.launcher.emplace(station_.device(), built, code);
    reply.set_built(true);
    reply.set_stack_size(built.source.stack_size);
    reply.set_call_depth(built.source.call_depth);
    reply.set_lessons(kernel.lessons());
  }

  void launch(const LoopCode& code, const Launch& request, Launched& reply) {
    const auto loop = loops_.find(code);
    if (loop == loops_.end() || !loop->second.launcher)
      fail("the worker has not prepared the loop");
    const uint64_t size = page_address(request.page_count());
    if (size > kernel_limits::memory_bytes) fail("the program has more than 3 GiB of memory");
    struct stat file{};
    if (size == 0 || ::fstat(file_.get(), &file) != 0 ||
        size > static_cast<uint64_t>(file.st_size)) {
      fail("the worker's memory is smaller than it says");
    }
    const Watchdog::Guard guard = watchdog_.guard_request();
    memory_->resize(request.page_count());
    map_ahead(decode(request.upload()) & PageSet({0, request.page_count()}));
    loop->second.launcher->launch(request, {host_.data(), size}, *memory_, reply);
  }

  void download(const PageSet& pages) {
    const Watchdog::Guard guard = watchdog_.guard_request();
    memory_->download(pages, host_.data());
  }

  /// One system call is several times cheaper than a fault for each page during the copy.
  void map_ahead(const PageSet& pages) {
    for (const PageSet unmapped = pages - mapped_; const PageRun run : unmapped.runs()) {
      ::madvise(host_.data() + page_address(run.first), bytes_of(run), MADV_POPULATE_READ);
    }
    mapped_ = mapped_ | pages;
  }

  const Descriptor& file_;
  Mapping host_;
  PageSet mapped_;
  Station& station_;
  Watchdog& watchdog_;
  std::unique_ptr<DeviceMemory> memory_;
  std::shared_ptr<const std::string> module_;
  std::string hash_;
  std::map<LoopCode, PreparedLoop> loops_;
};

}  // namespace

void serve_session(Channel& channel, const Descriptor& memory_file, Station& station,
                   Watchdog& watchdog) try {
  Session session(memory_file, station, watchdog);
  for (Request request; channel.receive(request);) {
    Reply reply;
    try {
      if (!session.serve(request, reply)) continue;
    } catch (const Error& error) {
      reply.set_problem(error.what());
    }
    if (!channel.send(reply)) return;
  }
} catch (const cl::Error& error) {
  // A full device is this session's misfortune alone.
  if (error.err() != CL_MEM_OBJECT_ALLOCATION_FAILURE) throw;
}

}  // namespace ferry::opencl
