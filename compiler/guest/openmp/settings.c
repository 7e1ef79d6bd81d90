// OpenMP's control variables, with their routines and their environment variables.
//
// The program's own live in guest memory, so they travel with an offloaded call and are undone with
// it. Any other task that changes one gets a copy of them all, which the runtime keeps.
#include <ctype.h>
#include <omp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "compiler/guest/imports.h"

#define INLINE static inline __attribute__((always_inline))

// As omp::at_most.
static const uint32_t at_most = 1U << 31;

/// OMP_NUM_THREADS may give sizes for so many levels.
enum { listed_levels = 8 };

/// As the `task_settings` query gives them. The schedule's chunk has a word of its own.
typedef union {
  struct {
    uint32_t is_own : 1;         ///< Otherwise the task has the program's.
    uint32_t threads : 7;        ///< Zero for one on each processor.
    uint32_t threads_level : 4;  ///< Where that was set, up to `listed_levels`.
    uint32_t schedule : 3;
    uint32_t dynamic : 1;
    uint32_t is_serial : 1;   ///< No level may be active.
    uint32_t team_limit : 7;  ///< From a clause of the `teams` that is running, or zero.
    uint32_t device : 8;      ///< Only reported, as every target runs on the host.
  };
  uint32_t word;
} Settings;

static Settings program = {.schedule = omp_sched_static};
static uint32_t thread_limit = max_team_size;
/// A byte for each level, lowest first, up to a zero.
static uint64_t listed_threads = 0;

/// For OMP_STACKSIZE.
static struct {
  void* area;
  uint32_t size;
  uint32_t count;
} stacks;

// The `threads` of a region without a clause, and `schedule(runtime)`, outside any region. Stored
// object files read these.
uint32_t __ferry_threads = 0;
uint32_t __ferry_schedule = omp_sched_static;
uint32_t __ferry_chunk = 0;

INLINE uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }
INLINE uint32_t current_level(void) { return smaller(__ferry_omp_query(level, 0), listed_levels); }
INLINE Settings own_settings(void) {
  return (Settings){.word = __ferry_omp_query(task_settings, 0)};
}

INLINE Settings current(void) {
  const Settings own = own_settings();
  return own.is_own ? own : program;
}

/// Entering a region moves on to the next size of the list, if there is one.
INLINE uint32_t requested_threads(Settings settings) {
  uint32_t threads = settings.threads;
  if (listed_threads >> 8 == 0) return threads;
  const uint32_t last = smaller(current_level(), (63 - __builtin_clzll(listed_threads)) / 8);
  return last > settings.threads_level ? (uint8_t)(listed_threads >> 8 * last) : threads;
}

INLINE uint32_t limit_for(Settings settings) {
  return settings.team_limit != 0 ? smaller(settings.team_limit, thread_limit) : thread_limit;
}

INLINE uint32_t team_size_for(Settings settings, int clause) {
  const uint32_t limit = limit_for(settings);
  const uint32_t threads = clause > 0 ? (uint32_t)clause : requested_threads(settings);
  if (settings.is_serial || limit == 1) return 1;
  if (threads != 0) return smaller(threads, limit);
  const uint32_t most = stacks.count != 0 ? smaller(stacks.count, limit) : limit;
  return most < max_team_size ? most | at_most : 0;
}

INLINE uint32_t schedule_for(Settings settings) {
  return settings.schedule == omp_sched_auto ? omp_sched_static : settings.schedule;
}

// Compiled code calls these three.

/// The `threads` of a region that is starting. `clause` is its `num_threads`, or zero.
uint32_t __ferry_region_threads(int clause) {
  if (stacks.count != 0) {
    __ferry_omp_query(set_stack_area, (int)stacks.area);
    __ferry_omp_query(set_stack_shape, (int)(stacks.size + stacks.count));
  }
  return team_size_for(current(), clause);
}

uint32_t __ferry_runtime_schedule(void) { return schedule_for(current()); }

uint32_t __ferry_runtime_chunk(void) {
  return own_settings().is_own ? (uint32_t)__ferry_omp_query(task_chunk, 0) : __ferry_chunk;
}

/// Whether the program's initial task is running, and no other inside it.
INLINE bool in_initial_task(void) {
  return current_level() == 0 && __ferry_omp_query(task_identity, 0) == 1;
}

static void change(Settings settings, uint32_t chunk) {
  if (!in_initial_task()) {
    settings.is_own = true;
    __ferry_omp_query(set_task_settings, (int)settings.word);
    __ferry_omp_query(set_task_chunk, (int)chunk);
    return;
  }
  program = settings;
  __ferry_threads = team_size_for(settings, 0);
  __ferry_schedule = schedule_for(settings);
  __ferry_chunk = chunk;
}

#define CHANGE(field, value)                  \
  do {                                        \
    Settings changed = current();             \
    changed.field = value;                    \
    change(changed, __ferry_runtime_chunk()); \
  } while (0)

/// Gives each thread of the next team a stack of OMP_STACKSIZE. False if memory is short.
static bool reserve_stacks(void) {
  const uint32_t count = smaller(omp_get_max_threads(), thread_limit);
  if (stacks.size == 0 || count <= stacks.count || current_level() != 0) return true;
  void* area = stacks.size <= INT32_MAX / count ? aligned_alloc(128, count * stacks.size) : NULL;
  if (area == NULL) return false;
  free(stacks.area);
  stacks.area = area;
  stacks.count = count;
  return true;
}

void omp_set_num_threads(int count) {
  if (count <= 0) return;
  CHANGE(threads_level, current_level());
  CHANGE(threads, smaller(count, max_team_size));
  reserve_stacks();
}

int omp_get_max_threads(void) {
  const uint32_t threads = requested_threads(current());
  return threads != 0 ? (int)threads : omp_get_num_procs();
}

void omp_set_schedule(omp_sched_t kind, int chunk) {
  if (kind < omp_sched_static || kind > omp_sched_auto) return;
  Settings settings = current();
  settings.schedule = kind;
  change(settings, kind == omp_sched_auto || chunk < 1 ? 0 : chunk);
}

void omp_get_schedule(omp_sched_t* kind, int* chunk) {
  *kind = current().schedule;
  *chunk = (int)__ferry_runtime_chunk();
  if (*chunk == 0 && (*kind == omp_sched_dynamic || *kind == omp_sched_guided)) *chunk = 1;
}

void omp_set_dynamic(int enabled) { CHANGE(dynamic, enabled != 0); }
int omp_get_dynamic(void) { return current().dynamic; }
int omp_get_thread_limit(void) { return (int)limit_for(current()); }
void omp_set_default_device(int device) { CHANGE(device, smaller(device, UINT8_MAX)); }
int omp_get_default_device(void) { return current().device; }

/// Compiled code calls this before a `teams`, and afterwards with the result. Zero is no limit.
uint32_t __ferry_limit_threads(int limit) {
  const uint32_t before = current().team_limit;
  CHANGE(team_limit, limit > 0 ? smaller(limit, max_team_size) : 0);
  return before;
}

// One level can be active at most, so the specification has these two do nothing.
void omp_set_nested(int enabled) { (void)enabled; }
int omp_get_nested(void) { return 0; }

void omp_set_max_active_levels(int levels) {
  if (levels >= 0) CHANGE(is_serial, levels == 0);
}
int omp_get_max_active_levels(void) { return !current().is_serial; }

// Each `take` function moves `*text` past what it reads, and past the spaces after that.

static void take_spaces(const char** text) {
  while (isspace((unsigned char)**text)) ++*text;
}

static bool take_word(const char** text, const char* word) {
  if (strncasecmp(*text, word, strlen(word)) != 0) return false;
  *text += strlen(word);
  take_spaces(text);
  return true;
}

/// Negative if there is none. A larger number than an int holds is the largest.
static int take_number(const char** text) {
  take_word(text, "+");
  if (!isdigit((unsigned char)**text)) return -1;
  int64_t number = 0;
  for (; isdigit((unsigned char)**text); ++*text) {
    number = number * 10 + (**text - '0');
    if (number > INT32_MAX) number = INT32_MAX;
  }
  take_spaces(text);
  return (int)number;
}

// Each `read` function applies a variable's value, or else gives false and changes nothing.
// They stay out of line, so that the interpreter prepares only those whose variables are set.
#define READER __attribute__((noinline)) static bool

READER read_num_threads(const char* text) {
  uint64_t list = 0;
  int position = 0;
  do {
    const int count = take_number(&text);
    if (count <= 0) return false;
    if (position < listed_levels) list |= (uint64_t)smaller(count, max_team_size) << 8 * position++;
  } while (take_word(&text, ","));
  if (*text != 0) return false;
  listed_threads = list;
  omp_set_num_threads((uint8_t)list);
  return true;
}

READER read_schedule(const char* text) {
  static const char* const names[] = {"static", "dynamic", "guided", "auto"};
  if ((take_word(&text, "monotonic") || take_word(&text, "nonmonotonic")) &&
      !take_word(&text, ":")) {
    return false;
  }
  for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; ++kind) {
    if (!take_word(&text, names[kind - omp_sched_static])) continue;
    const int chunk = take_word(&text, ",") ? take_number(&text) : 0;
    if (chunk < 0 || *text != 0) return false;
    omp_set_schedule(kind, chunk);
    return true;
  }
  return false;
}

READER read_dynamic(const char* text) {
  const bool enabled = take_word(&text, "true");
  if ((!enabled && !take_word(&text, "false")) || *text != 0) return false;
  omp_set_dynamic(enabled);
  return true;
}

READER read_cancellation(const char* text) { return take_word(&text, "false") && *text == 0; }

READER read_thread_limit(const char* text) {
  const int limit = take_number(&text);
  if (limit <= 0 || *text != 0) return false;
  thread_limit = smaller(limit, max_team_size);
  change(program, __ferry_chunk);
  return true;
}

READER read_max_active_levels(const char* text) {
  const int levels = take_number(&text);
  if (levels < 0 || *text != 0) return false;
  omp_set_max_active_levels(levels);
  return true;
}

READER read_stack_size(const char* text) {
  /// The runtime keeps the lowest bytes of a stack clear, and rounds sizes to 128.
  enum { margin = 512 };
  const int number = take_number(&text);
  int shift = 10;
  if (take_word(&text, "B")) {
    shift = 0;
  } else if (take_word(&text, "M")) {
    shift = 20;
  } else if (take_word(&text, "G")) {
    shift = 30;
  } else {
    take_word(&text, "K");
  }
  if (number <= 0 || *text != 0 || number > INT32_MAX >> shift) return false;
  stacks.size = (((uint32_t)number << shift) + margin) / 128 * 128;
  return reserve_stacks();
}

static void complain(const char* text) { write(STDERR_FILENO, text, strlen(text)); }

INLINE void read_variable(const char* name, bool (*reader)(const char*), const char* expected) {
  const char* text = getenv(name);
  if (text == NULL) return;
  take_spaces(&text);
  if (reader(text)) return;
  complain("ferry: ignoring ");
  complain(name);
  complain(", which must be ");
  complain(expected);
}

__attribute__((constructor(101))) static void read_environment(void) {
  read_variable("OMP_THREAD_LIMIT", read_thread_limit, "a positive number\n");
  read_variable("OMP_NUM_THREADS", read_num_threads, "a list of positive numbers\n");
  read_variable("OMP_SCHEDULE", read_schedule, "a schedule such as guided or dynamic,4\n");
  read_variable("OMP_DYNAMIC", read_dynamic, "true or false\n");
  read_variable("OMP_CANCELLATION", read_cancellation, "false, as nothing is ever cancelled\n");
  read_variable("OMP_MAX_ACTIVE_LEVELS", read_max_active_levels, "a number\n");
  read_variable("OMP_STACKSIZE", read_stack_size, "a size such as 16M that each thread can have\n");
}
