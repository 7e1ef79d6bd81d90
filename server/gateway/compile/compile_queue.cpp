#include "server/gateway/compile/compile_queue.hpp"

#include <algorithm>
#include <atomic>
#include <set>

#include "common/base/error.hpp"

namespace ferry {

struct CompileQueue::Job : CompileState {
  uint32_t function = 0;
  Work work;
  /// A new one for each start.
  std::stop_source stop;
  std::atomic<bool> done = false;
  std::set<std::weak_ptr<const Event>, std::owner_less<>> events;
};

CompileQueue::Claim::~Claim() {
  if (job_) queue_.release(job_);
}

bool CompileQueue::Claim::done() const { return job_->done; }

void CompileQueue::Claim::signal(std::shared_ptr<const Event> event) {
  const std::lock_guard lock(queue_.mutex_);
  std::erase_if(job_->events, [](const auto& other) { return other.expired(); });
  job_->events.insert(event);
  if (job_->done) event->set();
}

CompileQueue::CompileQueue(unsigned slots) : slots_(slots) {
  while (threads_.size() < slots) {
    threads_.emplace_back([this](const std::stop_token& stop) { work_until(stop); });
  }
}

std::optional<CompileQueue::Claim> CompileQueue::join(const Key& key) {
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<Job> job = find(key)) return claim(std::move(job));
  return std::nullopt;
}

CompileQueue::Claim CompileQueue::submit(const Key& key, uint64_t quota, Work work) {
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<Job> job = find(key)) return claim(std::move(job));
  const size_t waiting = std::ranges::count_if(line_, [&](const auto& job) {
    return job->token == key.token && job->phase == Job::Phase::waiting;
  });
  if (waiting >= max_waiting) fail("it is busy with {} compiles for this token", waiting);
  const std::shared_ptr<Job> job = line_.emplace_back(std::make_shared<Job>());
  job->token = key.token;
  job->program = key.program;
  job->function = key.function;
  job->quota = quota;
  job->work = std::move(work);
  return claim(job);
}

size_t CompileQueue::size() const {
  const std::lock_guard lock(mutex_);
  return line_.size();
}

std::shared_ptr<CompileQueue::Job> CompileQueue::find(const Key& key) const {
  const auto found = std::ranges::find_if(line_, [&](const auto& job) {
    return job->function == key.function && job->program == key.program && job->token == key.token;
  });
  return found != line_.end() ? *found : nullptr;
}

CompileQueue::Claim CompileQueue::claim(std::shared_ptr<Job> job) {
  if (job->waiters++ == 0) dispatch();
  return {*this, std::move(job)};
}

void CompileQueue::release(const std::shared_ptr<Job>& job) {
  const std::lock_guard lock(mutex_);
  if (--job->waiters > 0 || job->done) return;
  if (job->phase == Job::Phase::waiting) {
    std::erase(line_, job);
  } else {
    dispatch();
  }
}

/// Its token has had a turn, and so has its program within the token.
void CompileQueue::send_to_back(const Job& served) {
  const auto rank = [&](const Job& job) {
    return job.token != served.token ? 0 : job.program != served.program ? 1 : 2;
  };
  line_.sort([&](const auto& one, const auto& other) { return rank(*one) < rank(*other); });
}

void CompileQueue::dispatch() {
  for (;;) {
    std::vector<const CompileState*> states;
    for (const auto& job : line_) states.push_back(job.get());
    const std::optional<CompileStep> step = next_compile_step(states, slots_);
    if (!step) return;
    const std::shared_ptr<Job> job = *std::next(line_.begin(), step->index);
    if (step->action == CompileStep::Action::stop) {
      job->phase = Job::Phase::stopping;
      job->stop.request_stop();
    } else {
      job->phase = Job::Phase::running;
      job->start_number = ++starts_;
      job->stop = {};
      starting_.push_back(job);
      has_start_.notify_one();
    }
  }
}

void CompileQueue::work_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_start_.wait(lock, stop, [this] { return !starting_.empty(); })) {
    const std::shared_ptr<Job> job = std::move(starting_.front());
    starting_.pop_front();
    std::stop_source source = job->stop;
    lock.unlock();
    const std::stop_callback closing(stop, [&] { source.request_stop(); });
    const bool done = job->work(source.get_token());
    lock.lock();
    job->done = done;
    for (const auto& waiter : job->events) {
      if (const auto event = waiter.lock()) event->set();
    }
    job->phase = Job::Phase::waiting;
    if (done || job->waiters == 0) std::erase(line_, job);
    send_to_back(*job);
    dispatch();
  }
}

}  // namespace ferry
