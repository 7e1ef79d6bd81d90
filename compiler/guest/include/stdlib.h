/* Adds temporary files. */
#ifndef FERRY_STDLIB_H
#define FERRY_STDLIB_H

#include_next <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_POSIX_SOURCE) || defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || \
    defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define WEXITSTATUS(s) (((s) & 0xff00) >> 8)
#define WTERMSIG(s) ((s) & 0x7f)
#define WIFEXITED(s) (!WTERMSIG(s))
#define WIFSIGNALED(s) (((s) & 0xffff) - 1U < 0xffu)
int mkstemp(char*);
int mkostemp(char*, int);
char* mkdtemp(char*);
#endif

#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
char* mktemp(char*);
int mkstemps(char*, int);
int mkostemps(char*, int, int);
#endif

#ifdef __cplusplus
}
#endif

#endif
