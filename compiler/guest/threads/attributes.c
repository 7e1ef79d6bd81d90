// The names of threads, and the attributes that wasi-libc leaves out or gets wrong.
#include "compiler/guest/threads/self.h"

#include <semaphore.h>
#include <string.h>

/// As long as Linux allows.
static _Thread_local char own_name[16];

int pthread_setname_np(pthread_t thread, const char* name) {
  if (strlen(name) >= sizeof own_name) return ERANGE;
  strncpy(*IN_THREAD(thread, own_name), name, sizeof own_name);
  return 0;
}

int pthread_getname_np(pthread_t thread, char* name, size_t size) {
  if (size < sizeof own_name) return ERANGE;
  memcpy(name, *IN_THREAD(thread, own_name), sizeof own_name);
  return 0;
}

/// Overflowing a thread's stack traps, whatever the size of its guard.
int pthread_attr_setguardsize(pthread_attr_t* attributes, size_t size) {
  attributes->_a_guardsize = size;
  return 0;
}

int pthread_attr_getinheritsched(const pthread_attr_t* restrict attributes, int* restrict inherit) {
  *inherit = attributes->_a_sched;
  return 0;
}

int pthread_attr_getschedpolicy(const pthread_attr_t* restrict attributes, int* restrict policy) {
  *policy = attributes->_a_policy;
  return 0;
}

int pthread_attr_getscope(const pthread_attr_t* restrict attributes, int* restrict scope) {
  (void)attributes;
  *scope = PTHREAD_SCOPE_SYSTEM;
  return 0;
}

int pthread_attr_getschedparam(const pthread_attr_t* restrict attributes,
                               struct sched_param* restrict parameters) {
  parameters->sched_priority = attributes->_a_prio;
  return 0;
}

int pthread_attr_setschedparam(pthread_attr_t* restrict attributes,
                               const struct sched_param* restrict parameters) {
  const int priority = parameters->sched_priority;
  if (priority < sched_get_priority_min(attributes->_a_policy) ||
      priority > sched_get_priority_max(attributes->_a_policy)) {
    return EINVAL;
  }
  attributes->_a_prio = priority;
  return 0;
}

/// No fork succeeds, so the handlers are never due.
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)before, (void)in_parent, (void)in_child;
  return 0;
}

// Named semaphores are for other processes, which a program cannot reach.

sem_t* sem_open(const char* name, int flags, ...) {
  (void)name, (void)flags;
  errno = ENOSYS;
  return SEM_FAILED;
}

int sem_close(sem_t* semaphore) {
  (void)semaphore;
  errno = EINVAL;
  return -1;
}

int sem_unlink(const char* name) {
  (void)name;
  errno = ENOSYS;
  return -1;
}
