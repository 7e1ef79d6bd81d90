#include "server/schedule/scheduler.hpp"

#include <utility>

namespace ferry::schedule {
namespace {

constexpr size_t max_choices = 32;
constexpr double poll_seconds = 0.1;

Watts assumed_watts(const std::vector<Device>& devices, size_t index, const Options& options) {
  if (devices[index].is_gpu) return options.gpu_watts.value_or(Watts{50, 250});
  const double threads = devices[threads_device].units;
  const Watts cpu = options.cpu_watts.value_or(Watts{2.5 * threads, 10 * threads});
  // Another device on the same cores adds nothing while it is idle.
  return index == threads_device ? cpu : Watts{0, cpu.extra()};
}

}  // namespace

Scheduler::Grant::~Grant() {
  const std::scoped_lock lock(scheduler_.mutex_);
  scheduler_.count_busy_time();
  for (const Queue::Handle entry : entries_) scheduler_.queue_.remove(entry);
  scheduler_.advance();
}

Scheduler::Scheduler(Model model, const std::vector<Device>& devices,
                     std::vector<EnergyCounter> counters, const Options& options)
    : options_(options),
      counters_(std::move(counters)),
      planner_(std::move(model), devices, options),
      queue_(devices.size(), options.objective, options.mapping == Mapping::balancer),
      figures_{std::vector<DeviceFigures>(devices.size()), {}} {
  for (size_t device = 0; device < devices.size(); ++device) {
    accounts_.emplace_back(assumed_watts(devices, device, options));
  }
  tick();
}

double Scheduler::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - epoch_).count();
}

void Scheduler::count_busy_time() {
  const double before = std::exchange(counted_until_, now());
  for (size_t device = 0; device < figures_.devices.size(); ++device) {
    // A GPU draws much of its power for even one kernel.
    const double use = queue_.use_of(device);
    figures_.devices[device].busy_seconds +=
        (counted_until_ - before) * (devices()[device].is_gpu && use > 0 ? 1 : use);
  }
}

void Scheduler::advance() {
  queue_.advance(now());
  changed_.notify_all();
}

Plan Scheduler::plan(const Request& request, const History& history) const {
  const std::scoped_lock lock(mutex_);
  return planner_.plan(request, history);
}

std::unique_ptr<Scheduler::Grant> Scheduler::place(const Request& request, const History& history,
                                                   const std::function<bool()>& abandoned) {
  auto grant = std::make_unique<Grant>(*this, request.facts);
  std::unique_lock lock(mutex_);
  const Plan plan = planner_.plan(request, history);
  count_busy_time();

  if (plan.division && (queue_.empty() || options_.splitting == Splitting::always)) {
    grant->basis_ = Basis::split;
    for (size_t device = 0; device < devices().size(); ++device) {
      const Share share{device, plan.division->shares[device], plan.division->seconds[device]};
      if (share.iterations == 0) continue;
      std::vector<Cost> costs(devices().size());
      costs[device] = {share.predicted_seconds,
                       devices()[device].demand(static_cast<double>(share.iterations))};
      grant->shares_.push_back(share);
      grant->entries_.push_back(queue_.add(std::move(costs), device, now()));
      grant->entries_.back()->deadline = 0;
    }
    advance();
    return grant;
  }

  const Queue::Handle entry = queue_.add(plan.costs, plan.preferred, now());
  grant->entries_.push_back(entry);
  advance();
  while (!entry->started) {
    const double wait = std::min(entry->deadline - now(), poll_seconds);
    if (changed_.wait_for(lock, std::chrono::duration<double>(wait),
                          [&] { return entry->started.has_value(); })) {
      break;
    }
    if (abandoned()) return nullptr;
    count_busy_time();
    advance();
  }
  grant->basis_ = entry->device == plan.preferred ? plan.basis : Basis::balancer;
  grant->shares_.push_back({entry->device, static_cast<uint64_t>(request.facts.iterations),
                            plan.expected_seconds[entry->device]});
  return grant;
}

void Scheduler::record(const Grant& grant, std::string_view name, std::span<const Timing> timings,
                       double seconds, History& history) {
  const std::scoped_lock lock(mutex_);
  const LoopFacts& facts = grant.facts_;
  bool crowded = false;
  for (size_t i = 0; i < grant.shares_.size(); ++i) {
    const Share& share = grant.shares_[i];
    const Queue::Entry& entry = *grant.entries_[i];
    const Timing& timing = timings[i];
    const auto iterations = static_cast<double>(share.iterations);
    history.add(devices()[share.device].name,
                {iterations, facts.operations * iterations / facts.iterations, timing.run_seconds},
                entry.crowded);
    crowded |= entry.crowded;
    planner_.learn_transfer(share.device, timing.transfer_bytes, timing.transfer_seconds);
    ++figures_.devices[share.device].loops;
    figures_.choices.push_back({std::string(name), share, grant.basis_,
                                *entry.started - entry.arrived,
                                timing.run_seconds + timing.transfer_seconds});
    if (figures_.choices.size() > max_choices) figures_.choices.pop_front();
  }
  if (grant.basis_ == Basis::split) {
    history.add(History::split, {facts.iterations, facts.operations, seconds}, crowded);
  }
}

History Scheduler::copy_of(const History& history) const {
  const std::scoped_lock lock(mutex_);
  return history;
}

std::pair<double, bool> Scheduler::joules(size_t device, double seconds) const {
  const std::scoped_lock lock(mutex_);
  return {planner_.joules(device, seconds), accounts_[device].is_measured()};
}

Figures Scheduler::tick() {
  std::vector<std::optional<double>> readings;
  for (EnergyCounter& counter : counters_) readings.push_back(counter ? counter() : std::nullopt);

  const std::scoped_lock lock(mutex_);
  count_busy_time();
  for (size_t device = 0; device < accounts_.size(); ++device) {
    DeviceFigures& figures = figures_.devices[device];
    EnergyAccount& account = accounts_[device];
    account.update(counted_until_, figures.busy_seconds, readings[device]);
    planner_.set_watts(device, account.watts());
    queue_.set_watts(device, account.watts());
    figures.queued = queue_.count_on(device);
    figures.joules = account.joules();
    figures.energy_measured = account.is_measured();
  }
  return figures_;
}

}  // namespace ferry::schedule
