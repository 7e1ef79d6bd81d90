// A program in which the linker keeps this import is linked again, with the library for threads.
#include "compiler/guest/threads/self.h"

#include "compiler/guest/threads/spawn.h"

int __pthread_create(pthread_t* restrict thread, const pthread_attr_t* restrict attributes,
                     void* (*function)(void*), void* restrict argument) {
  (void)thread, (void)attributes, (void)function;
  return __ferry_spawn(argument);
}
weak_alias(__pthread_create, pthread_create);
