/* Adds what wasi-libc leaves out. */
#ifndef FERRY_UNISTD_H
#define FERRY_UNISTD_H

#include_next <unistd.h>

#define _POSIX_MAPPED_FILES _POSIX_VERSION
#define _POSIX_CPUTIME _POSIX_VERSION
#define _POSIX_THREAD_CPUTIME _POSIX_VERSION

#ifdef __cplusplus
extern "C" {
#endif

unsigned alarm(unsigned);
int pause(void);
int pipe(int[2]);
int pipe2(int[2], int);
int dup(int);
int dup2(int, int);
int dup3(int, int, int);
int chown(const char*, uid_t, gid_t);
int fchown(int, uid_t, gid_t);
int lchown(const char*, uid_t, gid_t);
int fchownat(int, const char*, uid_t, gid_t, int);
int fchdir(int);
char* ttyname(int);
int ttyname_r(int, char*, size_t);

pid_t getppid(void);
pid_t getpgrp(void);
pid_t getpgid(pid_t);
pid_t getsid(pid_t);
int setpgid(pid_t, pid_t);
pid_t setsid(void);
uid_t getuid(void);
uid_t geteuid(void);
gid_t getgid(void);
gid_t getegid(void);
int getgroups(int, gid_t[]);
int setuid(uid_t);
int seteuid(uid_t);
int setgid(gid_t);
int setegid(gid_t);

/* These fail with ENOSYS. */
pid_t fork(void);
int execve(const char*, char* const[], char* const[]);
int execv(const char*, char* const[]);
int execvp(const char*, char* const[]);
int execl(const char*, const char*, ...);
int execle(const char*, const char*, ...);
int execlp(const char*, const char*, ...);
int fexecve(int, char* const[], char* const[]);

#if defined(_XOPEN_SOURCE) || defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
int lockf(int, int, off_t);
void sync(void);
int nice(int);
int setreuid(uid_t, uid_t);
int setregid(gid_t, gid_t);
#endif

#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
int brk(void*);
int getdtablesize(void);
/* These fail with ENOSYS. */
pid_t vfork(void);
int daemon(int, int);
int chroot(const char*);
#endif

#ifdef _GNU_SOURCE
#define truncate64 truncate
#define lockf64 lockf
#define TEMP_FAILURE_RETRY(call)              \
  (__extension__({                            \
    long __result;                            \
    do __result = (long)(call);               \
    while (__result == -1 && errno == EINTR); \
    __result;                                 \
  }))
char* get_current_dir_name(void);
int syncfs(int);
int euidaccess(const char*, int);
int eaccess(const char*, int);
int execvpe(const char*, char* const[], char* const[]);
#endif

#ifdef __cplusplus
}
#endif

#endif
