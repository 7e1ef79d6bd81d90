/* Adds the limits of pipes and names. */
#ifndef FERRY_LIMITS_H
#define FERRY_LIMITS_H

#include_next <limits.h>

#if defined(_POSIX_SOURCE) || defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || \
    defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define PIPE_BUF 4096
#define LOGIN_NAME_MAX 256
#define LINE_MAX 4096
#endif

#endif
