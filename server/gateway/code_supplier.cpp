#include "server/gateway/code_supplier.hpp"

#include "common/base/shared_memory.hpp"

namespace ferry {
namespace {

/// Of the functions that are compiled already, so many are loaded while the first call is on its
/// way.
constexpr size_t max_preloaded = 4;

/// Without a file, the worker is told that there is none.
void give(WorkerProcess& worker, const Descriptor& file) {
  const int number = file.get();
  control::Order order;
  order.set_library(true);
  worker.control().send(order, std::span(&number, file ? 1 : 0));
}

}  // namespace

CodeSupplier::CodeSupplier(std::shared_ptr<ServedProgram> program, Toolchain& toolchain,
                           uint64_t quota)
    : program_(std::move(program)),
      toolchain_(toolchain),
      quota_(quota),
      ready_(program_->compiled()) {}

void CodeSupplier::describe(control::Start& start) {
  start.set_preloaded(std::min(ready_.size(), max_preloaded));
  for (const control::Compiled& code : ready_) {
    *start.add_compiled() = code;
    libraries_.emplace(code.library(), code.function());
  }
}

void CodeSupplier::preload(WorkerProcess& worker) {
  const std::vector<control::Compiled> ready = std::exchange(ready_, {});
  for (size_t i = 0; i < std::min(ready.size(), max_preloaded); ++i) {
    give(worker, checked_copy(ready[i].library()));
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

void CodeSupplier::open(const std::string& library, WorkerProcess& worker) {
  const auto known = libraries_.find(library);
  if (known == libraries_.end()) fail("its worker asked for another program's code");
  if (const Descriptor file = checked_copy(library)) return give(worker, file);
  reopening_.emplace(program_->compile(known->second, toolchain_, quota_)).signal(event());
}

void CodeSupplier::deliver(WorkerProcess& worker) {
  if (news_) news_->clear();
  if (reopening_ && reopening_->ready()) {
    give(worker, checked_copy(reopening_->get().library()));
    reopening_.reset();
  }
  advance_requests();
  pending_.remove_if([&](const ServedProgram::Code& code) {
    if (!code.ready()) return false;
    control::Order order;
    const control::Compiled& compiled = *order.mutable_compiled() = code.get();
    libraries_.emplace(compiled.library(), compiled.function());
    worker.control().send(order);
    return true;
  });
}

/// The worker runs the very bytes that were checked, whatever happens to the disk afterwards.
Descriptor CodeSupplier::checked_copy(const std::string& library) const {
  const std::optional<std::string> code = toolchain_.cache.read(library);
  return code ? memory_file("ferry-code", *code) : Descriptor();
}

}  // namespace ferry
