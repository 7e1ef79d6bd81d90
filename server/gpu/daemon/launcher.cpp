#include "server/gpu/daemon/launcher.hpp"

#include <algorithm>
#include <thread>

#include "common/base/error.hpp"
#include "common/base/rounding.hpp"
#include "common/base/stopwatch.hpp"

namespace ferry::opencl {
namespace {

/// With reductions each work-item has a partial, so there are only enough to fill a large GPU.
constexpr uint32_t max_partials = 1 << 18;
constexpr uint32_t max_partial_bytes = 64 << 20;
/// So many partials become one in each round of merging.
constexpr uint32_t merge_width = 16;

/// The positions of the arguments that differ between the kernels of one launch.
enum Argument : cl_uint {
  count_argument,
  items_argument,
  concludes_argument,
  first_shared_argument
};

template <typename... Values>
void set_shared_arguments(cl::Kernel& kernel, std::span<const uint8_t> context,
                          const Values&... values) {
  cl_uint index = first_shared_argument;
  (kernel.setArg(index++, values), ...);
  kernel.setArg(index, context.size(), context.data());
}

/// The run that kernels check without the table. Leaving out page 0 saves them a test for wrapping.
PageSpan window_of(const PageSet& pages) {
  const std::vector<PageSpan> runs = (pages - PageSet({0, 1})).runs();
  return runs.empty() ? PageSpan{} : std::ranges::max(runs, {}, bytes_of);
}

cl_uint4 windows_of(const PageSet& readable, const PageSet& writable) {
  const PageSpan read = window_of(readable);
  const PageSpan write = window_of(writable);
  return {{read.first * sync_page_size, (read.end - read.first) * sync_page_size,
           write.first * sync_page_size, (write.end - write.first) * sync_page_size}};
}

/// NVIDIA's driver spins while it waits, which would take a core from loops on the threads.
void wait_idly(const cl::CommandQueue& queue, const cl::Event& event, bool may_poll) {
  queue.flush();
  for (const Stopwatch waited; event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE;) {
    if (may_poll && waited.seconds() < poll_seconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::clamp(waited.seconds() / 16, 20e-6, 200e-6)));
    }
  }
}

/// All ones in each byte that is not zero.
constexpr uint64_t byte_mask(uint64_t bits) {
  constexpr uint64_t low_seven = 0x7f7f'7f7f'7f7f'7f7f;
  return (((((bits & low_seven) + low_seven) | bits) & ~low_seven) >> 7) * 0xff;
}

}  // namespace

Launcher::Launcher(const Accelerator& accelerator, const BuiltKernel& built, const LoopCode& loop)
    : loop_(loop),
      source_(built.source),
      run_(built.program, "run_loop"),
      merge_(loop.partial_size == 0 ? run_ : cl::Kernel(built.program, "merge_partials")),
      compute_units_(accelerator.handle().getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()) {
  // PoCL compiles again for each size of group, and keeps a group's C stacks on one thread's stack.
  const bool gpu = is_gpu(accelerator.handle());
  largest_group_ =
      std::min({gpu ? size_t{256} : 16,
                run_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(accelerator.handle()),
                merge_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(accelerator.handle())});
  smallest_group_ = std::min<size_t>(32, largest_group_);
}

void Launcher::enqueue(const cl::Kernel& kernel, size_t items, const cl::CommandQueue& queue) {
  // A short loop is spread over all the compute units.
  size_t group = largest_group_;
  while (group / 2 >= smallest_group_ && items / group < 4 * compute_units_) group /= 2;
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, round_up(items, group), group, nullptr,
                             &events_.emplace_back());
}

/// A kernel that the driver has given up on reports nothing, just as one that has finished.
KernelReport Launcher::take_report(AcceleratorMemory& memory) const {
  KernelReport report = memory.take_report();
  for (const cl::Event& event : events_) {
    const cl_int status = event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
    if (status < 0) throw cl::Error(status, "its kernel");
  }
  return report;
}

void Launcher::launch(const Launch& request, std::span<const uint8_t> host,
                      AcceleratorMemory& memory, bool may_poll, Launched& result) {
  const Stopwatch stopwatch;
  share_.reset();
  if (request.count() == 0 || uint64_t{request.first()} + request.count() > INT32_MAX ||
      uint64_t{request.context()} + loop_.context_size > host.size()) {
    fail("the worker's launch is out of bounds");
  }
  std::vector<uint8_t> context(context_argument_size(loop_));
  std::copy_n(host.data() + request.context(),
              std::min(loop_.context_size, context_argument_size(loop_)), context.begin());

  const bool reduces = loop_.partial_size != 0;
  uint32_t items = request.count();
  if (reduces)
    items = std::min<uint64_t>({items, max_partials, max_partial_bytes / partial_room(loop_)});
  const uint32_t pitch = items;

  const PageSet readable = wire::get_page_set(request.readable());
  const PageSet writable = wire::get_page_set(request.writable());
  const PageSet keep = wire::get_page_set(request.keep());
  memory.upload(wire::get_page_set(request.upload()), host.data());
  if (!request.upload().empty()) memory.queue().finish();
  result.set_transfer_seconds(stopwatch.seconds());
  if (const PageSet lacking = source_.tables - readable; !lacking.empty()) {
    return wire::put_pages(lacking, *result.mutable_wants_to_read());
  }
  const cl::Buffer& table = memory.allow(readable, writable);
  const cl::Buffer& partials = memory.scratch(items * partial_room(loop_));
  memory.save(keep);

  events_.clear();
  const auto start = [&](cl::Kernel& kernel, uint32_t count) {
    kernel.setArg(count_argument, count);
    kernel.setArg(items_argument, items);
    kernel.setArg(concludes_argument, cl_uint{!request.is_share()});
    set_shared_arguments(kernel, context, memory.buffer(), table, memory.report_buffer(), partials,
                         pitch, memory.page_count(), windows_of(readable, writable),
                         request.first(), request.context(), request.result());
    enqueue(kernel, items, memory.queue());
  };
  start(run_, request.count());
  for (bool merging = reduces; merging; merging = items > 1) {
    start(merge_, std::exchange(items, (items + merge_width - 1) / merge_width));
  }

  wait_idly(memory.queue(), events_.back(), may_poll);
  const KernelReport report = take_report(memory);
  result.set_finished(report.stop == 0);
  if (report.stop != 0) memory.restore(keep);
  if (report.stop >= first_obstacle) {
    const size_t index = report.stop - first_obstacle;
    result.set_obstacle(index < source_.obstacles.size()
                            ? source_.obstacles[index]
                            : "it reaches code that only a CPU can run");
  }
  wire::put_pages(report.wants_to_read, *result.mutable_wants_to_read());
  wire::put_pages(report.wants_to_write, *result.mutable_wants_to_write());
  double seconds = 0;
  for (const cl::Event& event : events_) seconds += seconds_of(event);
  result.set_kernel_seconds(seconds);

  if (request.is_share() && result.finished()) {
    const Stopwatch download;
    Share& share = share_.emplace(Share{keep, request.result()});
    memory.download_both(keep, share.before, share.after);
    result.set_transfer_seconds(result.transfer_seconds() + download.seconds());
  }
  result.set_seconds(stopwatch.seconds());
}

void Launcher::merge_share(std::span<uint8_t> host, AcceleratorMemory& memory) {
  const std::optional<Share> share = std::exchange(share_, std::nullopt);
  if (!share) return;
  const PageSet result(pages_of(share->result, loop_.partial_size));
  if (!(result - share->pages).empty()) fail("the worker's launch is out of bounds");
  for (size_t next = 0; const PageSpan run : share->pages.runs()) {
    auto* word = reinterpret_cast<uint64_t*>(host.data() + page_address(run.first));
    for (const size_t end = next + bytes_of(run) / sizeof *word; next < end; ++next, ++word) {
      const uint64_t changed = byte_mask(share->before[next] ^ share->after[next]);
      if (changed != 0) *word = (*word & ~changed) | (share->after[next] & changed);
    }
  }
  if (result.empty()) return;
  // The share's one remaining partial joins what the others have made of the result.
  memory.upload(result, host.data());
  merge_.setArg(count_argument, cl_uint{1});
  merge_.setArg(concludes_argument, cl_uint{1});
  enqueue(merge_, 1, memory.queue());
  if (take_report(memory).stop != 0) fail("its reduction cannot be merged on the device");
  memory.download(result, host.data());
}

}  // namespace ferry::opencl
