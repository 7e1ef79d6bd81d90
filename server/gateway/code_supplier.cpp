#include "server/gateway/code_supplier.hpp"

#include "common/base/shared_memory.hpp"

namespace ferry {
namespace {

/// Of the functions that are compiled already, so many are loaded while the first call is on its
/// way.
constexpr size_t max_preloaded = 4;

void tell_code_is_gone(WorkerProcess& worker) {
  control::Order order;
  order.mutable_code()->set_gone(true);
  worker.control().send(order);
}

}  // namespace

CodeSupplier::CodeSupplier(std::shared_ptr<ServedProgram> program, Toolchain& toolchain,
                           uint64_t quota)
    : program_(std::move(program)),
      toolchain_(toolchain),
      quota_(quota),
      ready_(program_->compiled(toolchain.cache)) {}

void CodeSupplier::describe(control::Start& start) {
  start.set_preloaded(std::min(ready_.size(), max_preloaded));
  for (const control::Compiled& code : ready_) {
    *start.add_compiled() = code;
    offered_.insert(code.function());
  }
}

void CodeSupplier::preload(WorkerProcess& worker) {
  const std::vector<control::Compiled> ready = std::exchange(ready_, {});
  for (size_t i = 0; i < std::min(ready.size(), max_preloaded); ++i) {
    if (!give(ready[i].function(), worker)) tell_code_is_gone(worker);
  }
}

void CodeSupplier::compile(uint32_t function) {
  if (requested_.size() + pending_.size() > CompileQueue::max_waiting) {
    fail("it asks for too much code at once");
  }
  requested_.push_back(function);
  advance_requests();
}

void CodeSupplier::advance_requests() {
  if (looking_up_.valid()) {
    if (looking_up_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    pending_.emplace_back(looking_up_.get()).signal(event());
  }
  if (requested_.empty()) return;
  std::packaged_task<ServedProgram::Code()> look([this, function = requested_.front()] {
    return program_->compile(function, toolchain_, quota_);
  });
  looking_up_ = look.get_future();
  looker_ = std::jthread([look = std::move(look), done = event()]() mutable {
    look();
    done->set();
  });
  requested_.pop_front();
}

const std::shared_ptr<const Event>& CodeSupplier::event() {
  if (!news_) news_ = std::make_shared<Event>();
  return news_;
}

void CodeSupplier::open(uint32_t function, WorkerProcess& worker) {
  if (!offered_.contains(function)) fail("its worker asked for code that it was not offered");
  if (give(function, worker)) return;
  reopening_.emplace(program_->compile(function, toolchain_, quota_)).signal(event());
}

void CodeSupplier::deliver(WorkerProcess& worker) {
  if (news_) news_->clear();
  if (reopening_ && reopening_->ready()) {
    if (!give(reopening_->get().function(), worker)) tell_code_is_gone(worker);
    reopening_.reset();
  }
  advance_requests();
  pending_.remove_if([&](const ServedProgram::Code& code) {
    if (!code.ready()) return false;
    control::Order order;
    const control::Compiled& compiled = *order.mutable_compiled() = code.get();
    offered_.insert(compiled.function());
    worker.control().send(order);
    return true;
  });
}

/// Sends the units that the worker lacks, unless some are damaged or gone. The worker runs the very
/// bytes that were checked, whatever happens to the disk afterwards.
bool CodeSupplier::give(uint32_t function, WorkerProcess& worker) {
  std::set<std::string> units = program_->units(function);
  control::Order order;
  control::Code& code = *order.mutable_code();
  std::string bytes;
  bool whole = !units.empty();
  // All are read even after a failure, so that one compile can make all the damaged ones again.
  for (const std::string& name : units) {
    if (given_.contains(name)) continue;
    const std::optional<std::string> unit = toolchain_.cache.read(name);
    whole = whole && unit;
    if (!whole) continue;
    bytes += *unit;
    code.add_unit_bytes(unit->size());
  }
  if (!whole) return false;
  const Descriptor file = bytes.empty() ? Descriptor() : memory_file("ferry-code", bytes);
  const int number = file.get();
  worker.control().send(order, std::span(&number, file ? 1 : 0));
  given_.merge(units);
  return true;
}

}  // namespace ferry
