#include "vm/offload/client/exchange.hpp"

namespace ferry {

namespace {

using Status = Reply::Status;

/// A call that several nodes have failed on may be the cause.
constexpr uint32_t max_failed_nodes = 2;
/// To connect, agree on TLS, greet and ask for code; and for the worker to start.
constexpr double trips_to_connect = 4;
constexpr double worker_start_seconds = 0.005;

}  // namespace

Exchange::Exchange(const ExchangeContext& context, WorkingSet& learned, Request request)
    : context_(context), link_(context.link), learned_(learned), request_(std::move(request)) {}

bool Exchange::advance(Time deadline) {
  if (!traffic_before_) traffic_before_ = link_.traffic();
  try {
    while (reply_.status == Status::pending) {
      if (!step() && !link_.transfer(deadline)) break;
      if (Clock::now() >= deadline) break;
    }
  } catch (const Error& error) {
    break_off(error.what());
  } catch (const std::bad_alloc&) {
    reply_.patches = {};
    break_off("the device ran out of memory");
  }
  return reply_.status != Status::pending;
}

void Exchange::break_off(std::string reason) {
  const bool wanted = context_.journal.open(request_.ticket);
  give_up(wanted ? Status::broken : Status::withdrawn, std::move(reason));
  link_.close();
}

void Exchange::give_up(Status status, std::string reason) {
  reply_.status = status;
  reply_.reason = std::move(reason);
  if (status != Status::done) reply_.patches = {};
  if (!traffic_before_) {
    reply_.traffic = earlier_traffic_;
    return;
  }
  const Traffic now = link_.traffic();
  reply_.traffic.bytes_sent = now.bytes_sent - traffic_before_->bytes_sent;
  reply_.traffic.bytes_received = now.bytes_received - traffic_before_->bytes_received;
  reply_.traffic += std::exchange(earlier_traffic_, {});
}

bool Exchange::restart(bool moved) {
  if (reply_.status != Status::broken || cancelled_) return false;
  if (!moved && ++failed_nodes_ > max_failed_nodes) return false;
  ++restarts_;
  earlier_traffic_ = std::exchange(reply_, {}).traffic;
  traffic_before_.reset();
  upload_.reset();
  more_pages_ = refused_private_ = false;
  return true;
}

double Exchange::computing_seconds() const {
  return reply_.reached_server && !more_pages_ ? seconds_since(last_sent_at_) : 0;
}

/// False if there is nothing to do but wait.
bool Exchange::step() {
  wire::ToDevice message;
  if (link_.take(message)) {
    handle(message);
  } else if (!cancelled_ && !context_.journal.open(request_.ticket)) {
    cancel(Status::withdrawn, {});
  } else if (!reply_.reached_server) {
    link_.prepare(request_.function);
    const CodeState code = link_.code(request_.function);
    if (code == CodeState::requested) return false;
    if (code == CodeState::ready) {
      send_call();
    } else {
      give_up(Status::declined, link_.code_error(request_.function));
    }
  } else if (more_pages_ && past_max_traffic()) {
    cancel(Status::withdrawn, {});
  } else if (more_pages_ && link_.flushed()) {
    send_pages();
  } else {
    return false;
  }
  return true;
}

void Exchange::send_call() {
  const bool full = context_.options.sync == SyncMode::full;
  estimate_ = link_.estimate();

  called_at_ = Clock::now();
  auto lock = context_.journal.lock();
  if (!context_.journal.open(request_.ticket)) return;
  if (link_.take_new_mirror()) context_.journal.tracker().reset();
  upload_.emplace(context_.journal, learned_, request_.memory_pages * sync_pages_per_page,
                  request_.dead, estimate_, full ? std::nullopt : proven());
  const std::vector<uint32_t> stale =
      full ? upload_->begin_full() : upload_->begin(request_.expected);
  PagesChunk chunk = upload_->next_chunk(chunk_bytes());
  wire::ToServer message;
  wire::Call& call = *message.mutable_call();
  if (link_.clustered()) describe_travel(*call.mutable_travel());
  lock.unlock();

  call.set_function(request_.function);
  wire::put_values(request_.arguments, context_.module.type_of(request_.function).parameters,
                   *call.mutable_arguments());
  wire::put_values(request_.globals, context_.globals.types, *call.mutable_globals());
  call.set_memory_pages(request_.memory_pages);
  call.set_max_memory_pages(request_.max_memory_pages);
  call.set_depth_left(request_.depth_left);
  call.set_team_size(request_.team_size);
  call.set_dead_from(static_cast<uint32_t>(request_.dead.from));
  call.set_dead_to(static_cast<uint32_t>(request_.dead.to));
  call.set_keep_previous(link_.keep_previous.exchange(false));
  wire::put_pages(stale, *call.mutable_stale());
  call.set_chunk_kibibytes(static_cast<uint32_t>(chunk_bytes() >> 10));
  call.set_compress(!full && estimate_.wants_compression());
  call.set_full(full);
  if (!chunk.fresh.empty()) put_chunk(std::move(chunk), *call.mutable_pages());
  last_sent_at_ = Clock::now();
  link_.send(message);
  reply_.reached_server = true;
  link_.count_round_trip();
  ++reply_.traffic.round_trips;
}

/// Needs the journal's lock.
void Exchange::describe_travel(wire::Travel& travel) const {
  PageSet used = request_.expected;
  used |= learned_.pages;
  const Tracker& tracker = context_.journal.tracker();
  const auto pages =
      std::ranges::count_if(used.members(), [&](uint32_t page) { return !tracker.blank(page); });
  travel.set_operations(static_cast<float>(request_.operations));
  travel.set_rebuild_seconds(
      static_cast<float>(trips_to_connect * estimate_.round_trip + worker_start_seconds +
                         static_cast<double>(pages) * sync_page_size / estimate_.bandwidth));
  travel.set_moves(restarts_);
}

std::optional<std::vector<Range>> Exchange::proven() const {
  const ProvenFootprint* proof = link_.proof(request_.function);
  if (proof == nullptr) return std::nullopt;
  const Journal& journal = context_.journal;
  return proven_ranges(
      *proof, request_.arguments, journal.extent(), request_.stack_pointer,
      [&](size_t at) { return journal.snapshot(at / sync_page_size)[at % sync_page_size]; });
}

void Exchange::send_pages() {
  auto lock = context_.journal.lock();
  if (!context_.journal.open(request_.ticket)) return;
  PagesChunk chunk = upload_->next_chunk(chunk_bytes());
  lock.unlock();
  wire::ToServer message;
  put_chunk(std::move(chunk), *message.mutable_pages());
  last_sent_at_ = Clock::now();
  link_.send(message);
}

void Exchange::put_chunk(PagesChunk chunk, wire::Pages& pages) {
  const bool compress = context_.options.sync != SyncMode::full && estimate_.wants_compression();
  wire::put_pages(chunk.fresh, *pages.mutable_fresh());
  if (!chunk.patch.empty()) wire::pack(std::move(chunk.patch), compress, *pages.mutable_patch());
  pages.set_more(chunk.more);
  more_pages_ = chunk.more;
}

void Exchange::cancel(Status status, std::string reason) {
  if (!reply_.reached_server) return give_up(status, std::move(reason));
  wire::ToServer message;
  message.mutable_cancel();
  link_.send(message);
  cancelled_ = status;
  reply_.reason = std::move(reason);
  reply_.patches = {};
  more_pages_ = false;
}

void Exchange::handle(wire::ToDevice& message) {
  if (!reply_.reached_server) fail("the server answered a call that was not made");
  if (message.has_result()) {
    conclude(*message.mutable_result());
  } else if (cancelled_) {
    return;
  } else if (message.has_fetch() && !more_pages_) {
    serve_fetch(message.fetch());
  } else if (message.has_written()) {
    stage(*message.mutable_written());
    if (!cancelled_ && past_max_traffic()) cancel(Status::withdrawn, {});
  } else {
    fail("the server sent a message out of order");
  }
}

void Exchange::serve_fetch(const wire::Fetch& fetch) {
  if (fetch.first() >= fetch.end() ||
      fetch.end() > request_.max_memory_pages * sync_pages_per_page) {
    fail("the server asked for pages outside the memory");
  }
  const auto lock = context_.journal.lock();
  if (!context_.journal.open(request_.ticket)) return;
  refused_private_ |= !upload_->fetch({fetch.first(), fetch.end()}, fetch.speculative());
  more_pages_ = true;
  link_.count_round_trip();
  ++reply_.traffic.round_trips;
}

void Exchange::stage(wire::Blob& patch) {
  std::string bytes = wire::unpack(patch);
  if (bytes.empty()) return;
  const Journal::Overflow overflow = context_.journal.stage(request_.ticket, bytes.size());
  if (overflow == Journal::Overflow::none) return reply_.patches.push_back(std::move(bytes));
  cancel(Status::declined, overflow == Journal::Overflow::limit
                               ? "its result needs more memory than --max-undo allows"
                               : "its result needs more memory than the device has free");
}

void Exchange::conclude(wire::Result& result) {
  if (more_pages_) fail("the server ended a call before it had the call's pages");
  reply_.server_seconds = static_cast<double>(result.run_nanoseconds()) * 1e-9;
  const double setup = static_cast<double>(result.setup_nanoseconds()) * 1e-9;
  link_.observe(seconds_since(called_at_) - reply_.server_seconds - setup,
                reply_.traffic.round_trips, bytes_moved());

  if (!cancelled_) stage(*result.mutable_patch());
  if (cancelled_) return give_up(*cancelled_, reply_.reason);
  const std::string reason = wire::shown(result.reason());
  switch (result.status()) {
    case wire::Result::DONE:
      check_result(result);
      return give_up(Status::done);
    case wire::Result::HOST_CALL:
      return give_up(Status::declined, "it called " + reason + ", which only the device can do");
    case wire::Result::TRAP:
      return give_up(Status::declined, "it trapped on the server: " + reason);
    case wire::Result::BUSY:
      return give_up(Status::declined, "the server is busy: " + reason);
    default:
      return give_up(Status::declined, refused_private_ ? "it touched a page of private memory"
                                                        : "the server gave up: " + reason);
  }
}

void Exchange::check_result(const wire::Result& result) {
  reply_.results =
      wire::get_values(result.results(), context_.module.type_of(request_.function).results);
  reply_.globals = wire::get_values(result.globals(), context_.globals.types);
  reply_.memory_pages = result.memory_pages();
  if (reply_.memory_pages < request_.memory_pages ||
      reply_.memory_pages > request_.max_memory_pages) {
    fail("the server gave the memory a size that it cannot have");
  }
  PageSet written;
  uint64_t end = 0;
  for (const std::string& patch : reply_.patches) {
    PatchReader reader(patch, uint64_t{reply_.memory_pages} * page_size);
    for (PatchRecord record; reader.next(record); end = record.where.to) {
      if (record.where.from < end) fail("the server's patches are out of order");
      written.insert(record.where.pages());
    }
  }
  if (!reply_.patches.empty()) {
    const auto lock = context_.journal.lock();
    learned_.pages |= written;
  }
  reply_.held_team = wire::shown(result.held_team());
  const wire::Loops& loops = result.loops();
  reply_.loops = {loops.on_opencl(),      loops.on_threads(),       loops.kernel_seconds(),
                  loops.bytes_uploaded(), loops.bytes_downloaded(), {}};
  for (const std::string& reason : loops.reasons()) add_reason(reply_.loops, wire::shown(reason));
  for (const wire::Choice& choice : loops.choices()) {
    add_choice(reply_.loops.choices,
               {wire::shown(choice.device()), wire::shown(choice.basis()), choice.loops(),
                choice.iterations(), choice.predicted_seconds(), choice.actual_seconds()});
  }
}

uint64_t Exchange::bytes_moved() const {
  const Traffic now = link_.traffic();
  return now.bytes_sent - traffic_before_->bytes_sent + now.bytes_received -
         traffic_before_->bytes_received;
}

bool Exchange::past_max_traffic() const {
  return static_cast<double>(bytes_moved()) >= max_traffic_;
}

/// A tenth of a second's worth, which is how long a cancellation may have to queue.
size_t Exchange::chunk_bytes() const {
  return static_cast<size_t>(std::clamp(estimate_.bandwidth / 10, 32768.0, 262144.0));
}

}  // namespace ferry
