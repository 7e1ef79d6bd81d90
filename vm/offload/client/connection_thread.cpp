#include "vm/offload/client/connection_thread.hpp"

#include <csignal>

#include "common/wasm/openmp_abi.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;
using Status = Reply::Status;

/// How soon a withdrawal, a compiled function or the end of the run is noticed.
constexpr auto poll_interval = 2ms;
constexpr auto first_retry = 20ms;
constexpr auto last_retry = 5s;
constexpr auto idle_wait = 1h;

}  // namespace

ConnectionThread::ConnectionThread(const ExchangeContext& context, Address address,
                                   TakeProfile take_profile)
    : context_(context),
      address_(std::move(address)),
      take_profile_(std::move(take_profile)),
      parallel_(std::ranges::any_of(
          context.module.imports,
          [](const Import& import) { return import.module == omp::import_module; })),
      failover_(std::chrono::nanoseconds(Clock::now().time_since_epoch()).count() / 1000),
      retry_delay_(first_retry),
      thread_([this] { run(); }) {}

ConnectionThread::~ConnectionThread() { stop(); }

void ConnectionThread::await_connection(Time deadline) {
  Lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return state_ != State::connecting; });
}

bool ConnectionThread::borrow(Time deadline) {
  Lock lock(mutex_);
  const auto settled = [&] { return state_ == State::down || (state_ == State::up && !active_); };
  while (!settled() && Clock::now() < deadline) changed_.wait_until(lock, deadline);
  return borrowed_ = state_ == State::up && !active_;
}

bool ConnectionThread::give_back(std::shared_ptr<PendingCall> pending) {
  const Lock lock(mutex_);
  borrowed_ = false;
  const bool finished = pending->exchange.reply().status != Status::pending;
  const bool again = finished && reroute(pending->exchange);
  if (!finished) {
    active_ = std::move(pending);
  } else if (!again) {
    end(std::move(pending));
  }
  if (active_ || state_ != State::up || context_.link.preparing()) wake_by(Clock::now());
  return again;
}

void ConnectionThread::race(std::shared_ptr<PendingCall> pending, Time due) {
  const Lock lock(mutex_);
  waiting_ = std::move(pending);
  due_ = due;
  wake_by(due);
}

bool ConnectionThread::await(const PendingCall& pending, Time deadline) {
  Lock lock(mutex_);
  return changed_.wait_until(
      lock, deadline, [&] { return active_.get() != &pending && waiting_.get() != &pending; });
}

void ConnectionThread::withdraw(const PendingCall& pending) {
  const Lock lock(mutex_);
  if (waiting_.get() == &pending) waiting_.reset();
}

std::vector<std::shared_ptr<PendingCall>> ConnectionThread::collect() {
  const Lock lock(mutex_);
  has_ended_ = false;
  return std::exchange(ended_, {});
}

void ConnectionThread::shut_later(CallGate& gate) {
  const Lock lock(mutex_);
  if (open_gates_.empty()) shut_gates_at_ = Clock::now() + from_seconds(tunables::gate_seconds);
  open_gates_.push_back(&gate);
  wake_by(shut_gates_at_);
}

void ConnectionThread::follow_load(Time until) {
  const Lock lock(mutex_);
  context_.link.load_cache.follow_until(until);
  wake_by(context_.link.load_cache.next_question());
}

void ConnectionThread::stop() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
  state_ = State::down;
}

std::string ConnectionThread::problem() {
  const Lock lock(mutex_);
  return problem_;
}

void ConnectionThread::run() {
  // Signals belong to the program's thread.
  sigset_t all;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);

  Lock lock(mutex_);
  while (!stopping_) {
    if (Clock::now() >= shut_gates_at_) {
      for (CallGate* gate : std::exchange(open_gates_, {})) gate->shut = true;
      shut_gates_at_ = Time::max();
    }
    const Time next = work(lock);
    if (stopping_ || next <= Clock::now()) continue;
    wake_at_ = std::min(next, shut_gates_at_);
    wake_.wait_until(lock, Time(wake_at_));
    wake_at_ = Time::min();
  }
  if (active_) {
    active_->exchange.give_up(Status::withdrawn);
    ended_.push_back(std::exchange(active_, nullptr));
    has_ended_ = true;
  }
  context_.link.close();
}

/// Does one piece of work, and says when there will be more.
Time ConnectionThread::work(Lock& lock) {
  const Time now = Clock::now();
  if (borrowed_) return now + idle_wait;
  if (state_ == State::down && waiting_) drop_waiting();
  if (state_ != State::up) {
    if (context_.link.capped()) return now + idle_wait;
    if (now >= retry_at_) connect(lock);
    return state_ == State::up || waiting_ ? now : retry_at_;
  }
  if (waiting_ && waiting_->provisional) plan_again();
  if (!active_ && waiting_ && now >= due_) active_ = std::exchange(waiting_, nullptr);
  if (active_) {
    drive(lock);
    return now;
  }
  if (!context_.link.preparing()) {
    return std::min(waiting_ ? due_ : now + idle_wait, context_.link.load_cache.next_question());
  }
  listen();
  return waiting_ ? std::min(due_, now + poll_interval) : now + poll_interval;
}

void ConnectionThread::connect(Lock& lock) {
  lock.unlock();
  std::string failure;
  try {
    const std::string& node = failover_.node();
    const std::string profile =
        context_.link.open(node.empty() ? address_ : Address::parse(node), take_profile_ != nullptr,
                           stopping_, failover_.placed());
    if (take_profile_) take_profile_(profile);
    take_profile_ = nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    context_.link.close();
  }
  lock.lock();
  if (failure.empty()) {
    state_ = State::up;
  } else if (!stopping_) {
    link_failed(failure);
  }
  changed_.notify_all();
}

void ConnectionThread::drive(Lock& lock) {
  const std::shared_ptr<PendingCall> pending = active_;
  Exchange& exchange = pending->exchange;
  lock.unlock();
  const bool finished = exchange.advance(Clock::now() + poll_interval);
  if (!finished && parallel_ && context_.link.loopback() &&
      should_yield_cores(context_.link.estimate(), exchange.computing_seconds())) {
    context_.journal.stop(exchange.request().ticket, pending->thread);
  }
  lock.lock();
  if (!finished) return;
  active_ = nullptr;
  if (!reroute(exchange)) {
    settle_race(*pending);
    end(pending);
  } else if (!waiting_) {  // Otherwise the program has gone on to its next call.
    waiting_ = pending;
    due_ = Clock::now();
  }
  changed_.notify_all();
}

void ConnectionThread::listen() {
  try {
    context_.link.ask_load();
    context_.link.transfer(Clock::now());
    if (wire::ToDevice message; context_.link.take(message)) {
      fail("the server answered a call that was not made");
    }
  } catch (const Error& error) {
    context_.link.close();
    link_failed(error.what());
  }
}

/// Sees what a finished exchange has done to the link. True if it starts again, on another node.
bool ConnectionThread::reroute(Exchange& exchange) {
  const Reply& reply = exchange.reply();
  if (!context_.link.is_open()) {
    const bool moved = link_failed(reply.reason);
    return state_ == State::connecting && exchange.restart(moved);
  }
  if (reply.status == Status::done) retry_delay_ = first_retry;
  if (reply.reached_server) failover_.settle();
  return false;
}

void ConnectionThread::end(std::shared_ptr<PendingCall> pending) {
  ended_.push_back(std::move(pending));
  has_ended_ = true;
}

void ConnectionThread::plan_again() {
  const Plan plan =
      decide(std::exchange(waiting_->provisional, {})->with_link(context_.link.estimate()));
  if (plan.kind == Plan::Kind::local) return drop_waiting();
  waiting_->exchange.limit_traffic(plan.max_traffic);
  due_ = waiting_->exchange.request().start + from_seconds(plan.server_start());
}

/// There is no server for the pending call that waits, or no use in one.
void ConnectionThread::drop_waiting() {
  std::shared_ptr<PendingCall> pending = std::exchange(waiting_, nullptr);
  context_.journal.settle_here(pending->exchange.request().ticket);
  if (!pending->exchange.restarted()) return;
  pending->exchange.give_up(Status::broken, problem_);
  end(std::move(pending));
}

void ConnectionThread::settle_race(PendingCall& pending) {
  const Request& request = pending.exchange.request();
  Reply& reply = pending.exchange.reply();
  const bool start_over = reply.status == Status::declined && inner_calls > 0 &&
                          should_start_over(reply.server_seconds, seconds_since(request.start));
  if (reply.status != Status::done && !start_over) {
    context_.journal.settle_here(request.ticket);
  } else if (!context_.journal.stop(request.ticket, pending.thread) && !start_over) {
    reply.status = Status::withdrawn;
    reply.patches = {};
  }
}

/// True if the cause was that the server sent the device on.
bool ConnectionThread::link_failed(const std::string& reason) {
  const std::string name = failover_.node().empty() ? context_.options.server : failover_.node();
  const std::optional<std::string> go_to = context_.link.take_go_to();
  if (!context_.link.capped() && failover_.advance(go_to, context_.link.nodes())) {
    state_ = State::connecting;
    retry_at_ = Clock::now();
    return go_to.has_value();
  }
  const bool first = problem_.empty();
  problem_ = fmt::format("{}: {}", printable(name), reason);
  if (first && context_.options.warn)
    context_.options.warn(problem_ + "; calls stay on the device");
  state_ = State::down;
  retry_at_ = Clock::now() + retry_delay_;
  retry_delay_ = std::min<Clock::duration>(retry_delay_ * 2, last_retry);
  return false;
}

void ConnectionThread::wake_by(Time time) {
  if (time >= wake_at_) return;
  wake_at_ = time;
  wake_.notify_one();
}

}  // namespace ferry
