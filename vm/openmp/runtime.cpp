// Turns an import and its arguments into the runtime's operations, and performs the atomic ones.
#include "vm/openmp/runtime.hpp"

#include <atomic>

#include "vm/openmp/team.hpp"
#include "vm/openmp/worker.hpp"

namespace ferry::omp {
namespace {

/// Null after noting why the guest must be unwound.
template <typename Word>
Word* word_at(Team& team, unsigned worker, uint64_t address) {
  if (address % sizeof(Word) != 0) {
    team.refuse("an atomic variable or a lock is not aligned");
    return nullptr;
  }
  return reinterpret_cast<Word*>(
      team.guest().writable(worker, static_cast<uint32_t>(address), sizeof(Word)));
}

template <typename Word>
bool perform_atomic(Team& team, unsigned worker, Import import, const uint64_t* arguments,
                    uint64_t& result) {
  Word* address = word_at<Word>(team, worker, arguments[0]);
  if (address == nullptr) return false;
  const std::atomic_ref<Word> word(*address);
  if (import == Import::atomic_load) {
    result = word.load();
    return true;
  }
  auto operand = static_cast<Word>(arguments[2]);
  if (import == Import::atomic_compare_exchange) {
    word.compare_exchange_strong(operand, static_cast<Word>(arguments[3]));
    result = operand;
  } else {
    result = import == Import::atomic_add ? word.fetch_add(operand) : word.exchange(operand);
  }
  return true;
}

bool perform_locking(Team& team, unsigned worker, Import import, uint64_t address,
                     uint64_t& result) {
  auto* lock = word_at<uint32_t>(team, worker, address);
  if (lock == nullptr) return false;
  const std::atomic_ref<uint32_t> word(*lock);
  const auto acquire = [word] {
    return word.load(std::memory_order_relaxed) == 0 && word.exchange(1) == 0;
  };
  if (import == Import::lock) return team.worker(worker).wait_until(acquire);
  if (import == Import::try_lock) {
    result = acquire() ? 1 : 0;
  } else {
    word.store(0, std::memory_order_release);
  }
  return true;
}

bool perform(Team& team, unsigned index, Import import, const uint64_t* arguments,
             uint64_t& result) {
  Worker& worker = team.worker(index);
  const auto word = [arguments](int position) {
    return static_cast<uint32_t>(arguments[position]);
  };
  const auto answer = [&result](uint64_t value) {
    result = value;
    return true;
  };
  switch (import) {
    case Import::parallel:
      return worker.parallel(word(0), word(1), word(2));
    case Import::parallel_for:
      return worker.parallel_for(decode_loop(arguments));
    case Import::serial_begin:
      return worker.serial_begin();
    case Import::serial_end:
      return worker.serial_end();
    case Import::thread_number:
      return answer(worker.thread_number());
    case Import::team_size:
      return answer(worker.team_size());
    case Import::worker:
      return answer(index);
    case Import::query:
      return answer(worker.query(Query{word(0)}, word(1)));
    case Import::barrier:
      return worker.barrier();
    case Import::single:
      return answer(worker.take_single() ? 1 : 0);
    case Import::broadcast:
      return worker.broadcast(word(0), result);
    case Import::loop_begin:
      return worker.loop_begin(Schedule{word(0)}, arguments[1], arguments[2]);
    case Import::loop_claim:
      return answer(worker.loop_claim());
    case Import::loop_first:
      return answer(worker.loop_first());
    case Import::ordered_wait:
      return worker.ordered_wait();
    case Import::ordered_next:
      return worker.ordered_next();
    case Import::task_reserve:
      return answer(worker.tasks().reserve(word(0), word(1)));
    case Import::task_spawn:
      return worker.tasks().spawn(word(0), word(1));
    case Import::task_begin:
      return worker.tasks().begin(word(0));
    case Import::task_end:
      return worker.tasks().end();
    case Import::task_wait:
      return worker.tasks().wait();
    case Import::task_group_begin:
      return worker.tasks().begin_group();
    case Import::task_group_end:
      return worker.tasks().end_group();
    case Import::task_await:
      return worker.tasks().await(word(0), word(1) != 0);
    case Import::task_declare:
      return worker.tasks().declare(word(0), word(1) != 0);
    case Import::lock:
    case Import::try_lock:
    case Import::unlock:
      return perform_locking(team, index, import, arguments[0], result);
    case Import::atomic_load:
    case Import::atomic_exchange:
    case Import::atomic_add:
    case Import::atomic_compare_exchange:
      switch (word(1)) {
        case 1:
          return perform_atomic<uint8_t>(team, index, import, arguments, result);
        case 2:
          return perform_atomic<uint16_t>(team, index, import, arguments, result);
        case 4:
          return perform_atomic<uint32_t>(team, index, import, arguments, result);
        case 8:
          return perform_atomic<uint64_t>(team, index, import, arguments, result);
        default:
          return team.refuse("an atomic variable is not of 1, 2, 4 or 8 bytes");
      }
    case Import::fence:
      std::atomic_thread_fence(std::memory_order_seq_cst);
      return true;
  }
  return team.refuse("there is no such OpenMP import");
}

}  // namespace

std::optional<TaskPolicy> parse_task_policy(std::string_view name) {
  if (name == "hybrid") return TaskPolicy::hybrid;
  if (name == "work-first") return TaskPolicy::work_first;
  if (name == "breadth-first") return TaskPolicy::breadth_first;
  return std::nullopt;
}

Runtime::Runtime(Guest& guest, Options options) : team_(std::make_unique<Team>(guest, options)) {}

Runtime::~Runtime() = default;

bool Runtime::invoke(unsigned worker, Import import, const uint64_t* arguments, uint64_t& result) {
  return perform(*team_, worker, import, arguments, result);
}

uint32_t Runtime::default_team_size() const { return team_->default_size(); }

bool Runtime::in_region() const { return team_->worker(0).in_region(); }

bool Runtime::in_initial_task() const {
  return !in_region() && team_->worker(0).tasks().depth() == 0;
}

const char* Runtime::misuse() const { return team_->misuse(); }

void Runtime::reset() {
  team_->worker(0).reset();
  team_->forget_misuse();
}

}  // namespace ferry::omp
