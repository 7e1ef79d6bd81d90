/* Adds temporary files and popen. */
#ifndef FERRY_STDIO_H
#define FERRY_STDIO_H

/* wasi-libc declares these two as missing. */
#define tmpnam __missing_tmpnam
#define tmpfile __missing_tmpfile
#include_next <stdio.h>
#undef tmpnam
#undef tmpfile

#define L_tmpnam 20
#define TMP_MAX 10000

#ifdef __cplusplus
extern "C" {
#endif

char* tmpnam(char*);
FILE* tmpfile(void);

#if defined(_POSIX_SOURCE) || defined(_POSIX_C_SOURCE) || defined(_XOPEN_SOURCE) || \
    defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#define P_tmpdir "/tmp"
/* These fail with ENOSYS. */
FILE* popen(const char*, const char*);
int pclose(FILE*);
#endif

#ifdef __cplusplus
}
#endif

#endif
