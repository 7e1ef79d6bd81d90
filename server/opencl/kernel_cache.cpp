#include "server/opencl/kernel_cache.hpp"

#include "vm/support/error.hpp"

namespace ferry::opencl {
namespace {

constexpr size_t max_kernels = 1024;
constexpr size_t max_waiting_builds = 64;

}  // namespace

KernelCache::KernelCache(Device device, bool has_f64, Watchdog& watchdog)
    : device_(std::move(device)),
      has_f64_(has_f64),
      watchdog_(watchdog),
      builder_([this](const std::stop_token& stop) { build_until(stop); }) {}

std::shared_ptr<CachedKernel> KernelCache::find_or_start(const std::string& hash,
                                                         std::shared_ptr<const std::string> module,
                                                         const LoopCode& loop) {
  const std::scoped_lock lock(mutex_);
  auto entry = entries_.find({hash, loop});
  if (entry == entries_.end()) {
    if (jobs_.size() == max_waiting_builds) return nullptr;
    if (entries_.size() == max_kernels) {
      entries_.erase(
          std::ranges::min_element(entries_, {}, [](auto& item) { return item.second.last_use; }));
    }
    // Not a packaged_task, whose future would keep the module alive.
    const auto promise = std::make_shared<std::promise<BuiltKernel>>();
    entry = entries_.try_emplace({hash, loop}).first;
    entry->second.kernel = std::make_shared<CachedKernel>(promise->get_future());
    jobs_.emplace_back([this, promise, module = std::move(module), loop] {
      try {
        promise->set_value(build(*module, loop));
      } catch (...) {
        promise->set_exception(std::current_exception());
      }
    });
    has_job_.notify_one();
  }
  entry->second.last_use = ++uses_;
  return entry->second.kernel;
}

BuiltKernel KernelCache::build(const std::string& module, const LoopCode& loop) {
  const Watchdog::Guard guard = watchdog_.guard_build();
  KernelSource source = translate_to_opencl(*load_module({module.begin(), module.end()}), loop);
  if (source.needs_f64 && !has_f64_) fail("it uses f64, which this device lacks or gets wrong");
  cl::Program program = device_.build(std::exchange(source.text, {}));
  return {std::move(source), std::move(program)};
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
