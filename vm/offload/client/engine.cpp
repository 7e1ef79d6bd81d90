// The path of one intercepted call. offloader.cpp sets the engine up and takes it down.
#include "vm/offload/client/engine.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;
using Status = Reply::Status;

/// Calls below either are not worth even a decision.
constexpr double tiny_operations = 4000;
constexpr double tiny_seconds = 30e-6;
/// A call of this length should not have passed a gate.
constexpr double long_seconds = 500e-6;
/// The time of a shorter first call is mostly that of preparing its code.
constexpr double telling_seconds = 2e-3;
/// So many telling calls in a row show that a formula that calls them tiny is wrong.
constexpr uint32_t refuting_surprises = 2;
/// How soon a thread that waits for the server notices that it should stop.
constexpr auto stop_latency = 20ms;

double time_of(Time time) { return in_seconds(time.time_since_epoch()); }

const char* hindrance_of(Journal::Overflow overflow) {
  switch (overflow) {
    case Journal::Overflow::none:
      break;
    case Journal::Overflow::allowance:
      return "it rewrites too much memory for a race that the server is not expected to win";
    case Journal::Overflow::limit:
      return "its undo log would pass --max-undo";
    case Journal::Overflow::free_memory:
      return "its undo log needs more memory than the device has free";
  }
  return nullptr;
}

}  // namespace

Trap Offloader::Engine::intercept(Thread& thread, uint32_t function,
                                  std::span<const Value> arguments, std::span<Value> results) {
  Call call{thread, *candidates_[function], arguments, results};
  Candidate& candidate = call.candidate;
  thread.use_call_gates(true);
  if (!offloads()) {
    candidate.tiny_calls.open_wide();
    ++candidate.report.local_calls;
    return thread.call_body(function, arguments, results);
  }
  const bool always = options_.mode == OffloadMode::always;
  if (!always) {
    call.size = CallSize::of(candidate.profile, candidate.type, arguments, thread.memory().bytes(),
                             candidate.surprises >= refuting_surprises);
    if (call.size.exact && call.size.operations < tiny_operations &&
        !candidate.profile.prefers_server) {
      return run_tiny(call);
    }
  }
  if (journal_->open()) {
    ++connection_->inner_calls;
    const Trap trap = run_here(call);
    --connection_->inner_calls;
    return trap;
  }
  collect_pendings();
  const Plan chosen = plan(call);
  if (chosen.kind != Plan::Kind::local) return transact(call, chosen);
  if (always) ++candidate.report.fallbacks;
  return run_here(call);
}

void Offloader::Engine::before_effect(Thread& thread) {
  if (!journal_ || !journal_->open() || journal_->settle_here()) return;
  // The server has won, so the effect must not happen, on whichever thread of a team it comes.
  const std::lock_guard lock(effect_mutex_);
  thread.interrupt(Interrupt::race_lost);
  stopped_threads_.push_back(&thread);
}

Plan Offloader::Engine::plan(Call& call) {
  Candidate& candidate = call.candidate;
  if (!can_offload(call)) return {};
  const bool always = options_.mode == OffloadMode::always;
  Situation& situation = call.situation;
  if (!always) {
    situation.forecast = candidate.history.forecast(call.size, costs_.device_pace);
    if (situation.forecast.basis != Forecast::Basis::none && !candidate.profile.prefers_server &&
        situation.forecast.longest_local < shortest_offload) {
      return {};
    }
    candidate.forecast = situation.forecast;
  }
  candidate.upload_bytes = situation.upload_bytes = expect_pages(call);
  // Dirty pages are an upper bound, so a small upload may try even when little is left.
  if (situation.upload_bytes > static_cast<double>(link_->upload_left()) + 65536) {
    candidate.hindrance = "its memory would pass --max-upload";
    return {};
  }
  if (always) return {Plan::Kind::offload, Plan::forever};

  candidate.backoff.see_upload(situation.upload_bytes);
  situation.backing_off = candidate.backoff.skip();
  if (candidate.profile.prefers_server && !situation.backing_off) {
    return {Plan::Kind::offload, Plan::forever};
  }
  describe(call);

  const Attempt& attempt = call.attempt = load_policy_.plan(situation, candidate.backoff, moment());
  if (attempt.plan.max_traffic != Plan::forever) probed_at_ = Clock::now();
  candidate.rechecked |= attempt.plan.rechecks;
  if (attempt.plan.load == Plan::Load::waits) ++candidate.report.waits;
  if (attempt.plan.load == Plan::Load::held_back) ++candidate.report.held_back;
  if (attempt.following > 0)
    connection_->follow_load(Clock::now() + from_seconds(attempt.following));
  return attempt.plan;
}

/// Fills in the rest of `call.situation`.
void Offloader::Engine::describe(Call& call) {
  Candidate& candidate = call.candidate;
  Situation& situation = call.situation;
  see_link(situation);
  if (situation.forecast.server_guessed) {
    call.watched = candidate.transfers.observe(*journal_, call.pages, call.size.kind, situation);
  }
  candidate.transfers.describe(situation, *journal_, call.pages, call.size.kind);
  candidate.result_bytes = situation.result_bytes;
  if (const double patience = connection_patience(situation); patience > 0) {
    const Time limit = Clock::now() + from_seconds(patience);
    while (connection_->state() == ConnectionThread::State::connecting &&
           !call.thread.interrupted() && Clock::now() < limit) {
      connection_->await_connection(std::min(limit, Clock::now() + stop_latency));
    }
    see_link(situation);
  }
  const FunctionProfile& function = candidate.profile;
  situation.code_ready = link_->code(function.index) == CodeState::ready;
  situation.revisits_memory = function.recursive || function.features.loop_depth > 1;
  situation.time_spent_locally = candidate.report.local_seconds;
  if (!candidate.rechecked) situation.unchecked_time_offloaded = candidate.report.offloaded_seconds;
  situation.link_age = seconds_since(std::max(link_->measured_at(), probed_at_));
}

void Offloader::Engine::see_link(Situation& situation) const {
  situation.link = link_->estimate();
  situation.connected = connection_->state() == ConnectionThread::State::up;
}

Moment Offloader::Engine::moment() const {
  return {time_of(Clock::now()), link_->load_cache.latest()};
}

bool Offloader::Engine::can_offload(Call& call) {
  if (journal_->failed()) {
    call.candidate.hindrance = "the device ran out of memory";
    return false;
  }
  if (instance_->tables_modified()) {
    call.candidate.hindrance = "the program has changed a table or dropped a segment";
    return false;
  }
  if (options_.mode == OffloadMode::always || call.candidate.profile.prefers_server) {
    while (connection_->state() == ConnectionThread::State::connecting &&
           !call.thread.interrupted()) {
      connection_->await_connection(Clock::now() + stop_latency);
    }
  }
  return connection_->state() != ConnectionThread::State::down &&
         link_->code(call.candidate.profile.index) != CodeState::failed;
}

/// Fills `call.pages`, and gives the bytes that would travel with the call, at most.
double Offloader::Engine::expect_pages(Call& call) {
  const std::span<const uint8_t> memory = call.thread.memory().bytes();
  if (options_.sync == SyncMode::full) return static_cast<double>(memory.size());
  const uint32_t stack_pointer = call.thread.stack_pointer();
  ExpectedPages& pages = call.pages;
  for (const Range& range :
       resolve_ranges(call.candidate.profile, call.arguments, memory, stack_pointer)) {
    const PageSpan span = ByteSpan{range.offset, range.end()}.pages();
    pages.touched.insert(span);
    if (range.write) pages.written.insert(span);
  }
  if (instance_->c_stack() && stack_pointer > 0 && stack_pointer <= memory.size()) {
    pages.touched.insert((stack_pointer - 1) / sync_page_size);
  }
  pages.lacking = pages.touched;
  const auto lock = journal_->lock();
  pages.lacking |= call.candidate.working_set.pages;
  pages.lacking &= journal_->tracker().dirty();
  // A few dirty pages mostly hold a few changed bytes, which experience accounts for.
  const size_t count = pages.lacking.count();
  return count > 4 ? static_cast<double>(count) * sync_page_size : 0;
}

Trap Offloader::Engine::run_body(Call& call) {
  // One decision stands for a whole recursion.
  const FunctionProfile& function = call.candidate.profile;
  if (function.recursive) instance_->set_intercepted(function.index, false);
  const Trap trap = call.thread.call_body(function.index, call.arguments, call.results);
  if (function.recursive) instance_->set_intercepted(function.index, true);
  return trap;
}

Trap Offloader::Engine::run_tiny(Call& call) {
  Candidate& candidate = call.candidate;
  if (candidate.tiny_calls.note_tiny(call.arguments)) {
    connection_->shut_later(candidate.tiny_calls.gate());
  }
  ++candidate.report.local_calls;
  const Time start = Clock::now();
  const Trap trap = call.thread.call_body(candidate.profile.index, call.arguments, call.results);
  candidate.surprises = seconds_since(start) < telling_seconds ? 0 : candidate.surprises + 1;
  return trap;
}

Trap Offloader::Engine::run_here(Call& call) {
  const Time start = Clock::now();
  const Trap trap = run_body(call);
  if (!call.thread.interrupted(Interrupt::race_lost)) note_local(call, seconds_since(start));
  return trap;
}

void Offloader::Engine::note_local(Call& call, double seconds) {
  Candidate& candidate = call.candidate;
  ++candidate.report.local_calls;
  candidate.report.local_seconds += seconds;
  if (options_.mode == OffloadMode::always) return;
  candidate.history.ran_locally(call.size, seconds);
  if (call.watched) candidate.transfers.finished(*journal_, call.size.kind);
  if (seconds >= shortest_offload) {
    candidate.forecast = candidate.history.forecast(call.size, costs_.device_pace);
    const double pace = seconds / call.size.operations;
    if (call.size.exact && seconds >= telling_seconds) {
      costs_.device_pace = (costs_.device_pace * 3 + pace) / 4;
    }
  }
  if (seconds >= long_seconds) {
    candidate.tiny_calls.note_long(call.arguments);
  } else if (seconds < tiny_seconds && !candidate.profile.prefers_server &&
             candidate.tiny_calls.note_tiny(call.arguments)) {
    connection_->shut_later(candidate.tiny_calls.gate());
  }
}

Trap Offloader::Engine::transact(Call& call, Plan plan) {
  Thread& thread = call.thread;
  Candidate& candidate = call.candidate;
  const auto pending =
      std::make_shared<PendingCall>(*context_, candidate.working_set, begin(call, plan), thread);
  const Request& request = pending->exchange.request();
  pending->exchange.limit_traffic(plan.max_traffic);
  if (plan.kind == Plan::Kind::race && !call.situation.connected) {
    pending->provisional = call.situation;
  }

  bool finished = false;
  // A small call is sent from this thread even in a race: the connection thread may have to wait
  // for a core.
  if (plan.kind == Plan::Kind::race &&
      (plan.delay > 0 || candidate.upload_bytes > 0 || pending->provisional)) {
    connection_->race(pending, request.start + from_seconds(plan.delay));
  } else {
    finished = lead(pending, plan.delay);
  }

  double raced_seconds = 0;
  if (!finished) {
    pending->raced = true;
    const Time start = Clock::now();
    const Trap trap = run_body(call);
    if (!journal_->open(request.ticket) || journal_->settle_here()) {
      const double seconds = seconds_since(start);
      connection_->withdraw(*pending);
      if (const char* hindrance = hindrance_of(call.log.overflow)) candidate.hindrance = hindrance;
      candidate.transfers.raced(call.log);
      note_local(call, seconds);
      return trap;
    }
    clear_race_lost(thread);
    journal_->roll_back();
    set_globals(thread, request.globals);
    while (!connection_->await(*pending, Clock::now() + stop_latency)) {
      if (!thread.interrupted()) continue;
      journal_->end();
      clear_race_lost(thread);
      return Trap::interrupted;
    }
    // A device that was stopped to spare a server on its own machine has lost the whole race too.
    raced_seconds = seconds_since(start);
  }
  if (apply(call, *pending, raced_seconds)) return Trap::none;
  journal_->end();
  return run_here(call);
}

Request Offloader::Engine::begin(Call& call, const Plan& plan) {
  const Thread& thread = call.thread;
  Request request;
  request.function = call.candidate.profile.index;
  request.arguments.assign(call.arguments.begin(), call.arguments.end());
  for (const uint32_t index : globals_.indices) request.globals.push_back(thread.global(index));
  request.memory_pages = thread.memory().pages();
  request.max_memory_pages = thread.memory().max_pages();
  request.depth_left = thread.depth_left();
  request.team_size = instance_->team_size();
  request.stack_pointer = thread.stack_pointer();
  if (const std::optional<CStack>& stack = instance_->c_stack(); stack && stack->exact) {
    const uint64_t from = ByteSpan::of_page(ByteSpan{0, stack->low}.pages().end).from;
    const uint32_t pointer = request.stack_pointer;
    const bool on_stack = pointer > from && pointer <= stack->top;
    if (stack->top > from && stack->top <= thread.memory().size()) {
      request.dead = {from, on_stack ? pointer : from};
    }
  }
  request.expected = std::move(call.pages.touched);
  if (options_.mode == OffloadMode::always && link_->clustered()) {
    call.size = CallSize::of(call.candidate.profile, call.candidate.type, call.arguments,
                             thread.memory().bytes());
  }
  request.operations = call.size.operations;
  request.start = Clock::now();
  request.ticket = journal_->begin(request.dead, terms_for(call, plan, request.start));
  return request;
}

/// `call` outlives its transaction.
Journal::Terms Offloader::Engine::terms_for(Call& call, const Plan& plan, Time start) const {
  if (plan.delay == Plan::forever) return {};
  Journal::Terms terms{};
  terms.log = &call.log;
  terms.allowance = [this, &call, start] {
    Situation situation = call.situation;
    see_link(situation);
    return static_cast<uint64_t>(std::min(undo_allowance(situation, seconds_since(start)), 1e18));
  };
  if (call.watched) terms.sample_compressed = call.situation.may_compress();
  return terms;
}

/// Runs the exchange on this thread, which saves two thread switches. False if it is not finished
/// after `patience` seconds: the connection thread then carries it on.
bool Offloader::Engine::lead(const std::shared_ptr<PendingCall>& pending, double patience) {
  const Thread& thread = pending->thread;
  const Time start = pending->exchange.request().start;
  const Time limit = patience == Plan::forever ? Time::max() : start + from_seconds(patience);
  const auto waiting = [&] { return Clock::now() < limit && !thread.interrupted(); };
  const auto slice = [&] { return std::min(limit, Clock::now() + stop_latency); };

  bool finished = false;
  do {
    // Only a caller that will not run the call itself waits for a withdrawn one to drain.
    while (!connection_->borrow(limit == Time::max() ? slice() : start)) {
      if (limit != Time::max() || !waiting() ||
          connection_->state() == ConnectionThread::State::down) {
        connection_->race(pending, start);
        return false;
      }
    }
    do {
      finished = pending->exchange.advance(slice());
    } while (!finished && waiting());
  } while (connection_->give_back(pending));
  return finished;
}

void Offloader::Engine::clear_race_lost(Thread& thread) {
  thread.clear_interrupt(Interrupt::race_lost);
  const std::lock_guard lock(effect_mutex_);
  for (Thread* other : std::exchange(stopped_threads_, {})) {
    other->clear_interrupt(Interrupt::race_lost);
  }
}

void Offloader::Engine::set_globals(Thread& thread, std::span<const Value> values) const {
  for (size_t i = 0; i < values.size(); ++i) thread.set_global(globals_.indices[i], values[i]);
}

bool Offloader::Engine::apply(Call& call, PendingCall& pending, double raced_seconds) {
  Reply& reply = pending.exchange.reply();
  if (reply.status != Status::done) return false;
  if (!journal_->apply(reply.memory_pages, std::exchange(reply.patches, {}))) {
    reply.status = Status::declined;
    reply.reason = "the device's memory could not grow as the server's did";
    return false;
  }
  link_->keep_previous = true;
  set_globals(call.thread, reply.globals);
  std::ranges::copy(reply.results, call.results.begin());

  Candidate& candidate = call.candidate;
  FunctionReport& report = candidate.report;
  ++report.offloaded_calls;
  ++(reply.loops.on_opencl > 0 ? report.ran_opencl : report.ran_native);
  report.loops += reply.loops;
  if (!reply.held_team.empty()) candidate.held_team = reply.held_team;
  report.offloaded_seconds += seconds_since(pending.exchange.request().start);
  report.server_seconds += reply.server_seconds;
  if (options_.mode == OffloadMode::always) return true;
  candidate.backoff.won();
  if (pending.raced) candidate.transfers.raced(call.log);
  candidate.tiny_calls.note_long(call.arguments);
  const RemoteCost cost =
      load_policy_.judge(call.attempt,
                         {.server_seconds = reply.server_seconds,
                          .trips = static_cast<double>(reply.traffic.round_trips),
                          .bytes_sent = static_cast<double>(reply.traffic.bytes_sent),
                          .bytes_received = static_cast<double>(reply.traffic.bytes_received),
                          .on_opencl = reply.loops.on_opencl > 0},
                         seconds_since(pending.exchange.request().start), moment());
  candidate.history.ran_remotely(call.size, cost, raced_seconds, costs_.device_pace);
  candidate.forecast = candidate.history.forecast(call.size, costs_.device_pace);
  return true;
}

void Offloader::Engine::collect_pendings() {
  if (!connection_->has_ended_pendings()) return;
  for (const std::shared_ptr<PendingCall>& pending : connection_->collect()) {
    const Request& request = pending->exchange.request();
    const Reply& reply = pending->exchange.reply();
    load_policy_.served(time_of(request.start), reply.server_seconds, moment());
    candidates_[request.function]->account(reply, pending->raced, instance_->memory().size());
  }
}

}  // namespace ferry
