// Reductions over the tasks of a group. Each thread has a copy of each variable, made when first
// used, and the end of the group combines them.
#include <stdlib.h>
#include <unistd.h>

#include "compiler/guest/imports.h"

/// As libomp's `kmp_taskred_input_t`.
typedef struct {
  void* shared;
  void* original;
  size_t size;
  void (*construct)(void* copy, void* original);
  void (*destroy)(void* copy);  ///< May be null.
  void (*combine)(void* into, void* copy);
  uint32_t flags;
} Description;

typedef struct {
  Description variable;
  size_t length;  ///< If it is an array whose length is not a constant.
  void* copies[max_team_size];
} Item;

typedef struct Group {
  struct Group* older;
  int count;
  Item items[];
} Group;

/// Every open group, for a task that is not written inside its own.
static Group* newest;
static uint32_t groups_lock;

/// A task sets this before it asks for a copy of such an array, and the array's functions read it.
static _Thread_local size_t length;

size_t* __ferry_reduction_length(void) { return &length; }

#define GIVE_UP(reason) \
  (write(STDERR_FILENO, "ferry: " reason, sizeof "ferry: " reason - 1), abort())

static void* checked(void* block) {
  if (block == NULL) GIVE_UP("there is no memory for a task reduction\n");
  return block;
}

Group* __ferry_begin_task_reduction(int count, const Description* variables) {
  Group* group = checked(calloc(1, sizeof(Group) + count * sizeof(Item)));
  group->count = count;
  for (int i = 0; i < count; ++i) group->items[i].variable = variables[i];
  __ferry_omp_lock(&groups_lock);
  group->older = newest;
  newest = group;
  __ferry_omp_unlock(&groups_lock);
  return group;
}

/// A task inside another knows the variable by the address of that task's copy.
static Item* find_item(Group* group, const void* address) {
  for (Item* item = group->items; item < group->items + group->count; ++item) {
    if (item->variable.shared == address) return item;
  }
  for (Item* item = group->items; item < group->items + group->count; ++item) {
    for (int worker = 0; worker < max_team_size; ++worker) {
      if (item->copies[worker] == address) return item;
    }
  }
  return NULL;
}

/// `group` may be null.
void* __ferry_task_reduction_copy(Group* group, const void* address) {
  enum { cache_line = 64 };
  Item* item = group != NULL ? find_item(group, address) : NULL;
  if (item == NULL) {
    __ferry_omp_lock(&groups_lock);
    for (group = newest; group != NULL && item == NULL; group = group->older) {
      item = find_item(group, address);
    }
    __ferry_omp_unlock(&groups_lock);
  }
  if (item == NULL) GIVE_UP("no task group reduces the variable that in_reduction names\n");
  void** copy = &item->copies[__ferry_worker()];
  if (*copy == NULL) {
    *copy = checked(aligned_alloc(cache_line, (item->variable.size / cache_line + 1) * cache_line));
    item->length = length;
    item->variable.construct(*copy, item->variable.original);
  }
  return *copy;
}

void __ferry_end_task_reduction(Group* group) {
  __ferry_omp_lock(&groups_lock);
  Group** link = &newest;
  while (*link != group) link = &(*link)->older;
  *link = group->older;
  __ferry_omp_unlock(&groups_lock);
  for (Item* item = group->items; item < group->items + group->count; ++item) {
    for (void** copy = item->copies; copy < item->copies + max_team_size; ++copy) {
      if (*copy == NULL) continue;
      length = item->length;
      item->variable.combine(item->variable.shared, *copy);
      if (item->variable.destroy != NULL) item->variable.destroy(*copy);
      free(*copy);
    }
  }
  free(group);
}
