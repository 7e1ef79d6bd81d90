/* Adds umask and named pipes. */
#ifndef FERRY_SYS_STAT_H
#define FERRY_SYS_STAT_H

#include_next <sys/stat.h>

#ifdef __cplusplus
extern "C" {
#endif

mode_t umask(mode_t);
int mkfifo(const char*, mode_t);
int mkfifoat(int, const char*, mode_t);
int mknod(const char*, mode_t, dev_t);

#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define ACCESSPERMS 0777
#define ALLPERMS 07777
#define DEFFILEMODE 0666
int lchmod(const char*, mode_t);
#endif

#ifdef __cplusplus
}
#endif

#endif
