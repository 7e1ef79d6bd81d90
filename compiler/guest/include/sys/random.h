/* Adds getrandom. */
#ifndef FERRY_SYS_RANDOM_H
#define FERRY_SYS_RANDOM_H

#include_next <sys/random.h>
#include <sys/types.h>

#define GRND_NONBLOCK 1
#define GRND_RANDOM 2

#ifdef __cplusplus
extern "C" {
#endif

ssize_t getrandom(void*, size_t, unsigned);

#ifdef __cplusplus
}
#endif

#endif
