/* Adds locks, duplicates and close-on-exec. */
#ifndef FERRY_FCNTL_H
#define FERRY_FCNTL_H

#include_next <fcntl.h>

#undef O_CLOEXEC
#define O_CLOEXEC 0x20000000
#define O_NDELAY O_NONBLOCK
#define O_LARGEFILE 0

#define F_DUPFD 0
#define F_GETLK 5
#define F_SETLK 6
#define F_SETLKW 7
#define F_DUPFD_CLOEXEC 1030

#define F_RDLCK 0
#define F_WRLCK 1
#define F_UNLCK 2

#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define FNDELAY O_NONBLOCK
#define FNONBLOCK O_NONBLOCK
#define X_OK (1)
#define W_OK (2)
#define R_OK (4)
#define F_OK (0)
#endif

#endif
