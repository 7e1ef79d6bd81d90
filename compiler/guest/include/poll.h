/* Adds Linux's other events. The host has their numbers in vm/wasi/poll_calls.cpp. */
#ifndef FERRY_POLL_H
#define FERRY_POLL_H

#include_next <poll.h>

#define POLLPRI 0x4
#define POLLRDHUP 0x8
#define POLLRDBAND 0x10
#define POLLWRBAND 0x20

#endif
