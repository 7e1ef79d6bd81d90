// Starts and joins the members of a region, and gives each a part of the guest's C stack.
#include "vm/openmp/team.hpp"

#include <sched.h>

#include <algorithm>
#include <system_error>

#include "vm/openmp/worker.hpp"

namespace ferry::omp {
namespace {

constexpr uint32_t smallest_slice = 16 << 10;
constexpr uint32_t most_task_data = 16 << 20;
/// A leaf function uses up to 128 bytes below the stack pointer without moving it.
constexpr uint32_t red_zone = 256;

constexpr uint32_t round_down(uint32_t value) { return value / cache_line * cache_line; }

uint32_t room_in(Stack stack) {
  const uint32_t top = round_down(stack.pointer);
  return top > stack.low ? top - stack.low : 0;
}

}  // namespace

[[gnu::cold]] uint32_t Options::team_size() const {
  if (workers != 0) return std::min<uint32_t>(workers, max_team_size);
  cpu_set_t cores;
  const bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
  return known ? std::min<uint32_t>(CPU_COUNT(&cores), max_team_size) : 1;
}

[[gnu::cold]] Team::Team(Guest& guest, Options options)
    : guest_(guest), policy_(options.tasks), default_size_(options.team_size()) {
  workers_[0] = std::make_unique<Worker>(*this, 0);
}

[[gnu::cold]] Team::~Team() {
  job_ = nullptr;
  for (uint32_t member = 1; member < max_team_size && helpers_[member]; ++member) {
    summon(member);
    helpers_[member]->thread.join();
  }
}

uint32_t Team::choose_size(uint32_t threads, uint32_t scratch) const {
  if (size_ > 1) return 1;
  const uint64_t size =
      is_open(threads) ? limited(threads, default_size_) : std::min(threads, max_team_size);
  if (size <= 1) return 1;
  // A member's stack has to hold its own copy of whatever the scratch bytes hold.
  const uint64_t slices = room_in(guest_.stack(0)) / (smallest_slice + uint64_t{3} * scratch);
  return slices > 1 && guest_.claim_helpers() ? static_cast<uint32_t>(std::min(slices, size)) : 1;
}

bool Team::run(uint32_t size, uint32_t scratch, Origin origin, const Job& job) {
  if (!start_helpers(size)) return refuse("the system cannot start another OpenMP thread");
  const Stack whole = guest_.stack(0);
  const uint32_t task_data = round_down(std::min(room_in(whole) / 8, most_task_data));
  layout_ = {round_down(whole.pointer), round_down((room_in(whole) - task_data) / size),
             round_down(scratch + cache_line - 1)};
  // No block may lie at address zero.
  shared_.task_data.reset(scratch_of(size - 1) - task_data + cache_line, scratch_of(size - 1));
  size_ = size;
  origin_ = origin;
  job_ = &job;
  failed_.store(false, std::memory_order_relaxed);
  shared_.arrived.store(0, std::memory_order_relaxed);
  shared_.singles_taken.store(0, std::memory_order_relaxed);
  shared_.idle_workers.store(0, std::memory_order_relaxed);
  for (LoopProgress& loop : shared_.loops) loop.restart(0);
  guest_.begin_team(size);

  helpers_running_.store(size - 1, std::memory_order_relaxed);
  for (uint32_t member = 1; member < size; ++member) summon(member);
  take_part(0);
  for (SpinWait spin_wait; helpers_running_.load(std::memory_order_acquire) != 0;)
    spin_wait.pause();

  guest_.end_team();
  guest_.set_stack(0, whole);
  size_ = 1;
  if (!failed_.exchange(false, std::memory_order_relaxed)) return true;
  shared_.pool.clear();
  for (uint32_t member = 0; member < size; ++member) workers_[member]->tasks().queue().clear();
  return false;
}

bool Team::refuse(const char* reason) {
  const char* none = nullptr;
  misuse_.compare_exchange_strong(none, reason);
  return false;
}

bool Team::start_helpers(uint32_t size) {
  for (uint32_t member = 1; member < size; ++member) {
    if (helpers_[member]) continue;
    workers_[member] = std::make_unique<Worker>(*this, member);
    helpers_[member] = std::make_unique<Helper>();
    try {
      helpers_[member]->thread = std::thread(&Team::serve, this, member);
    } catch (const std::system_error&) {
      helpers_[member].reset();
      return false;
    }
  }
  return true;
}

void Team::summon(uint32_t member) {
  helpers_[member]->summons.fetch_add(1);
  helpers_[member]->summons.notify_one();
}

void Team::serve(uint32_t member) {
  const std::atomic<uint32_t>& summons = helpers_[member]->summons;
  for (uint32_t served = 0;; ++served) {
    // Regions often follow one another closely, and waking a thread costs more than a short one.
    for (SpinWait spin_wait; summons.load(std::memory_order_acquire) == served; spin_wait.pause()) {
      if (spin_wait.patient()) {
        summons.wait(served);
        break;
      }
    }
    if (job_ == nullptr) return;
    take_part(member);
    helpers_running_.fetch_sub(1, std::memory_order_release);
  }
}

Stack Team::slice_of(uint32_t member) const {
  return {scratch_of(member) + layout_.scratch + red_zone, scratch_of(member) + layout_.slice};
}

Stack Team::stack_of(uint32_t member) const {
  const Stack slice = slice_of(member);
  if (member >= stack_area_.count || stack_area_.size <= room_in(slice)) return slice;
  const uint32_t low = stack_area_.address + member * stack_area_.size;
  return {low + red_zone, low + stack_area_.size};
}

void Team::take_part(uint32_t member) {
  guest_.set_stack(member, stack_of(member));
  if (!workers_[member]->take_part(*job_)) fail_all();
}

void Team::fail_all() {
  if (failed_.exchange(true)) return;
  for (uint32_t member = 0; member < size_; ++member) guest_.interrupt(member);
}

}  // namespace ferry::omp
