// Regions, barriers and work-sharing, as one thread meets them.
#include "vm/openmp/worker.hpp"

#include <utility>

namespace ferry::omp {

Worker::Worker(Team& team, uint32_t index)
    : team_(team), index_(index), levels_(1), tasks_(team, index) {}

void Worker::enter(uint32_t member, uint32_t size, TaskSettings settings) {
  levels_.push_back({member, size, tasks_.position(), tasks_.settings().depth()});
  tasks_.settings().open(settings);
  if (levels_.size() == 2) in_region_.store(true, std::memory_order_relaxed);
}

void Worker::leave_to(size_t levels) {
  if (levels >= levels_.size()) return;
  tasks_.move_to(levels_[levels].outer_tasks);
  tasks_.settings().close_to(levels_[levels].outer_settings);
  levels_.resize(levels);
  if (levels == 1) in_region_.store(false, std::memory_order_relaxed);
}

void Worker::reset() {
  leave_to(1);
  tasks_.move_to({});
  tasks_.settings().close_to(0);
}

bool Worker::take_part(const Team::Job& job) {
  const size_t outer = levels_.size();
  // A team may start inside regions of one thread, which all its members are then inside.
  const Team::Origin& origin = team_.origin();
  while (levels_.size() <= origin.level) enter(0, 1, origin.settings);
  enter(index_, team_.size(), origin.settings);
  tasks_.open_implicit_task();
  const bool done = job(*this) &&
                    (levels_.size() == origin.level + 2 ||
                     team_.refuse("an OpenMP region ended inside another")) &&
                    barrier();
  leave_to(outer);
  return done;
}

bool Worker::run_alone(const Team::Job& job) {
  const size_t outer = levels_.size();
  if (!serial_begin()) return false;
  levels_.back().ends_by_import = false;
  const bool done = job(*this);
  leave_to(outer);
  return done;
}

bool Worker::serial_begin() {
  if (levels_.size() > max_levels) return team_.refuse("OpenMP regions nest over 100,000 deep");
  const uint32_t depth = tasks_.depth();
  enter(0, 1, tasks_.settings().current());
  levels_.back().ends_by_import = true;
  tasks_.move_to({nullptr, depth + 1});
  return true;
}

bool Worker::serial_end() {
  if (!levels_.back().ends_by_import) return team_.refuse("an OpenMP region ended twice");
  leave_to(levels_.size() - 1);
  return true;
}

bool Worker::parallel(uint32_t body, uint32_t context, uint32_t threads) {
  const auto job = [=](Worker& member) {
    return member.call(body, Signature::one_address, context);
  };
  const uint32_t size = team_.choose_size(threads, 0);
  return size == 1 ? run_alone(job) : team_.run(size, 0, origin(), job);
}

bool Worker::parallel_for(const Loop& loop) {
  const uint32_t size = team_.choose_size(loop.threads, loop.partial_size);
  if (size == 1) {
    return run_alone([&loop](Worker& self) { return self.run_share(loop, loop.result); });
  }
  const auto job = [&loop](Worker& member) {
    if (loop.partial_size == 0) return member.run_share(loop, 0);
    const uint32_t partial = member.team_.scratch_of(member.index_);
    return member.call(loop.init, Signature::two_addresses, loop.context, partial) &&
           member.run_share(loop, partial);
  };
  if (!team_.run(size, loop.partial_size, origin(), job)) return false;
  if (loop.partial_size == 0) return true;

  // Merging in order makes a static loop's floating-point sum the same on every run. The partials
  // lie in the dead stack, so the calls have to stay above the highest.
  const Stack whole = team_.guest().stack(0);
  team_.guest().set_stack(0, {team_.slice_of(0).low, whole.pointer});
  bool merged = true;
  for (uint32_t member = 0; merged && member < size; ++member) {
    merged = call(loop.merge, Signature::two_addresses, loop.result, team_.scratch_of(member));
  }
  team_.guest().set_stack(0, whole);
  return merged;
}

bool Worker::run_share(const Loop& loop, uint32_t partial) {
  LoopShare share(loop.schedule, loop.count, loop.chunk, thread_number(), team_size(),
                  team_.shared().loops.data());
  for (Range range = share.claim(); range.size() != 0; range = share.claim()) {
    // A loop of very many tiny ranges may never reach a point where the guest itself would stop.
    if (team_.stopping(index_)) return false;
    if (!call(loop.body, Signature::range, loop.context, range.first, range.end, partial)) {
      return false;
    }
  }
  return true;
}

uint32_t Worker::query(Query query, uint32_t argument) {
  constexpr uint32_t no_such_level = -1;
  SettingsStack& settings = tasks_.settings();
  switch (query) {
    case Query::default_team_size:
      return team_.default_size();
    case Query::level:
      return static_cast<uint32_t>(levels_.size() - 1);
    case Query::active_level:
      return team_.size() > 1 ? 1 : 0;
    case Query::team_size_at_level:
      return argument < levels_.size() ? levels_[argument].size : no_such_level;
    case Query::thread_at_level:
      return argument < levels_.size() ? levels_[argument].member : no_such_level;
    case Query::in_final:
      return tasks_.position().final != 0 ? 1 : 0;
    case Query::task_identity:
      return tasks_.depth() * max_team_size + index_ + 1;
    case Query::task_settings:
      return settings.current().word;
    case Query::task_chunk:
      return settings.current().chunk;
    case Query::set_task_settings:
      settings.set({argument, settings.current().chunk});
      break;
    case Query::set_task_chunk:
      settings.set({settings.current().word, argument});
      break;
    case Query::set_stack_area:
      if (team_.size() == 1) team_.stack_area().address = argument;
      break;
    case Query::set_stack_shape:
      if (team_.size() == 1) team_.stack_area().set_shape(argument);
      break;
  }
  return 0;
}

bool Worker::barrier() {
  if (team_size() == 1) return true;
  return tasks_.in_implicit_task() ? tasks_.barrier()
                                   : team_.refuse("an OpenMP barrier was reached inside a task");
}

bool Worker::take_single() {
  if (team_size() == 1) return true;
  uint32_t earlier = levels_.back().singles_met++;
  return team_.shared().singles_taken.compare_exchange_strong(earlier, earlier + 1);
}

bool Worker::broadcast(uint32_t value, uint64_t& result) {
  result = value;
  if (team_size() == 1) return true;
  if (value != 0) team_.shared().broadcast.store(value);
  if (!barrier()) return false;
  result = team_.shared().broadcast.load();
  return true;
}

bool Worker::loop_begin(Schedule schedule, uint64_t count, uint64_t chunk) {
  Level& level = levels_.back();
  if (level.size > 1) {
    auto& loops = team_.shared().loops;
    const uint32_t number = level.loops_met++;
    level.progress = &loops[number % loops.size()];
    const auto is_free = [&] {
      return level.progress->uses.load(std::memory_order_acquire) == number / loops.size();
    };
    if (!wait_until(is_free)) return false;
  }
  level.loop = LoopShare(schedule, count, chunk, level.member, level.size, level.progress);
  return true;
}

uint64_t Worker::loop_claim() {
  Level& level = levels_.back();
  const Range range = level.loop.claim();
  level.iteration = range.first;
  if (range.size() == 0) {
    level.loop = {};
    if (level.progress != nullptr) std::exchange(level.progress, nullptr)->leave(level.size);
  }
  return range.size();
}

bool Worker::ordered_wait() {
  const Level& level = levels_.back();
  return level.progress == nullptr || wait_until([&] {
           return level.progress->ordered_turn.load(std::memory_order_acquire) == level.iteration;
         });
}

bool Worker::ordered_next() {
  if (!ordered_wait()) return false;
  Level& level = levels_.back();
  ++level.iteration;
  if (level.progress != nullptr) {
    level.progress->ordered_turn.store(level.iteration, std::memory_order_release);
  }
  return true;
}

}  // namespace ferry::omp
