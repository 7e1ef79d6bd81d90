#include "server/gpu/daemon/kernel_cache.hpp"

#include "common/base/error.hpp"
#include "common/base/stopwatch.hpp"
#include "translator/opencl/kernel_program.hpp"

namespace ferry::opencl {
namespace {

constexpr size_t max_kernels = 1024;
constexpr size_t max_waiting_builds = 64;

}  // namespace

KernelCache::KernelCache(Accelerator accelerator, bool has_f64, ContextProbe& probe,
                         const BuildContext& context)
    : accelerator_(std::move(accelerator)),
      has_f64_(has_f64),
      probe_(probe),
      context_(context),
      kernels_(max_kernels),
      builder_([this](const std::stop_token& stop) { build_until(stop); }) {}

std::shared_ptr<CachedKernel> KernelCache::find_or_start(const std::string& hash,
                                                         std::shared_ptr<const std::string> module,
                                                         const LoopCode& loop) {
  const std::scoped_lock lock(mutex_);
  if (kernels_.find({hash, loop}) != nullptr) return kernels_.use({hash, loop});
  if (jobs_.size() == max_waiting_builds) return nullptr;
  // Not a packaged_task, whose future would keep the module alive.
  const auto promise = std::make_shared<std::promise<BuiltKernel>>();
  jobs_.emplace_back([this, promise, hash, module = std::move(module), loop] {
    try {
      promise->set_value(build(*module, loop));
    } catch (const sandbox::Unsuitable&) {
      promise->set_exception(std::current_exception());
    } catch (const std::exception& error) {
      forget(hash, loop);
      promise->set_exception(std::make_exception_ptr(Error(error.what())));
    }
  });
  has_job_.notify_one();
  return kernels_.use({hash, loop}) = std::make_shared<CachedKernel>(promise->get_future());
}

BuiltKernel KernelCache::build(const std::string& module, const LoopCode& loop) {
  KernelSource source = context_.analysis.translate_loop(as_bytes(module), loop);
  if (source.needs_f64 && !has_f64_) {
    throw sandbox::Unsuitable("it uses f64, which this device lacks or gets wrong");
  }
  cl::Program program = compile(write_program(source, loop));
  std::string().swap(source.text);
  return {std::move(source), std::move(program)};
}

cl::Program KernelCache::compile(const std::string& text) {
  std::string cause;
  try {
    context_.driver_cache.remove_damaged();
    const Watchdog::Guard guard = context_.watchdog.guard_build();
    const Stopwatch stopwatch;
    cl::Program program = accelerator_.build(text);
    context_.driver_cache.record(stopwatch.seconds());
    return program;
  } catch (const cl::Error& error) {
    cause = describe(error);
  } catch (const Error& error) {
    cause = error.what();
  }
  probe_.quit_if_lost(cause);
  throw Error(cause);
}

void KernelCache::forget(const std::string& hash, const LoopCode& loop) {
  const std::scoped_lock lock(mutex_);
  kernels_.erase({hash, loop});
}

void KernelCache::build_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_job_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
  }
}

}  // namespace ferry::opencl
