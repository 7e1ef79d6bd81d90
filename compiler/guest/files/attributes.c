// The status of files and file systems, and changes of mode, owner and times.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <unistd.h>

#include "compiler/guest/files/paths.h"

int __original_fstat(int fd, struct stat* status);
int __original___wasilibc_nocwd_fstatat(int folder, const char* path, struct stat* status,
                                        int flags);
int __original___wasilibc_nocwd_faccessat(int folder, const char* path, int wanted, int flags);

/// To Ferry an empty path means the descriptor itself.
#define NO_PATH 0, 0

int fstat(int fd, struct stat* status) {
  if (!__ferry_is_host()) return __original_fstat(fd, status);
  return posix_result(REQUEST(status_get, fd, 0, NO_PATH, ADDRESS(status)));
}

int __wasilibc_nocwd_fstatat(int folder, const char* restrict path, struct stat* restrict status,
                             int flags) {
  if (!__ferry_is_host()) return __original___wasilibc_nocwd_fstatat(folder, path, status, flags);
  if (*path == '\0') return posix_result(ENOENT);
  const int stream = descriptor_named(path);
  if (stream >= 0) return fstat(stream, status);
  return posix_result(
      REQUEST(status_get, folder, lookup_flags(flags), PATH(path), ADDRESS(status)));
}

int __wasilibc_nocwd_faccessat(int folder, const char* path, int wanted, int flags) {
  if (!__ferry_is_host()) return __original___wasilibc_nocwd_faccessat(folder, path, wanted, flags);
  return posix_result(REQUEST(access_check, folder, lookup_flags(flags), PATH(path), wanted));
}

int euidaccess(const char* path, int wanted) { return access(path, wanted); }
int eaccess(const char* path, int wanted) { return access(path, wanted); }

int fchmodat(int folder, const char* path, mode_t mode, int flags) {
  if (*path == '\0') return posix_result(ENOENT);
  return posix_result(REQUEST(mode_set, folder, lookup_flags(flags), PATH(path), mode));
}

int fchmod(int fd, mode_t mode) { return posix_result(REQUEST(mode_set, fd, 0, NO_PATH, mode)); }
int chmod(const char* path, mode_t mode) { return fchmodat(AT_FDCWD, path, mode, 0); }
int lchmod(const char* path, mode_t mode) {
  return fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW);
}

int fchownat(int folder, const char* path, uid_t owner, gid_t group, int flags) {
  if (*path == '\0') return posix_result(ENOENT);
  return posix_result(REQUEST(owner_set, folder, lookup_flags(flags), PATH(path), owner, group));
}

int fchown(int fd, uid_t owner, gid_t group) {
  return posix_result(REQUEST(owner_set, fd, 0, NO_PATH, owner, group));
}
int chown(const char* path, uid_t owner, gid_t group) {
  return fchownat(AT_FDCWD, path, owner, group, 0);
}
int lchown(const char* path, uid_t owner, gid_t group) {
  return fchownat(AT_FDCWD, path, owner, group, AT_SYMLINK_NOFOLLOW);
}

/// Gives `precise`, or null for the present time. A count out of range stays out of range.
static const struct timespec* precise_times(const struct timeval* times,
                                            struct timespec precise[2]) {
  if (times == NULL) return NULL;
  for (int i = 0; i < 2; ++i) {
    const bool is_valid = times[i].tv_usec >= 0 && times[i].tv_usec < 1000000;
    precise[i] =
        (struct timespec){times[i].tv_sec, is_valid ? times[i].tv_usec * 1000 : 1000000000};
  }
  return precise;
}

int futimes(int fd, const struct timeval times[2]) {
  return futimens(fd, precise_times(times, (struct timespec[2]){0}));
}

int lutimes(const char* path, const struct timeval times[2]) {
  return utimensat(AT_FDCWD, path, precise_times(times, (struct timespec[2]){0}),
                   AT_SYMLINK_NOFOLLOW);
}

static int file_system_status(int fd, const char* path, struct statvfs* status) {
  uint64_t got[11];
  if (posix_result(REQUEST(file_system_get, fd, PATH(path), ADDRESS(got))) != 0) return -1;
  *status = (struct statvfs){.f_bsize = got[0],
                             .f_frsize = got[1],
                             .f_blocks = got[2],
                             .f_bfree = got[3],
                             .f_bavail = got[4],
                             .f_files = got[5],
                             .f_ffree = got[6],
                             .f_favail = got[7],
                             .f_fsid = got[8],
                             .f_flag = got[9],
                             .f_namemax = got[10]};
  return 0;
}

int statvfs(const char* restrict path, struct statvfs* restrict status) {
  return *path == '\0' ? posix_result(ENOENT) : file_system_status(AT_FDCWD, path, status);
}

int fstatvfs(int fd, struct statvfs* status) { return file_system_status(fd, "", status); }

int syncfs(int fd) { return posix_result(fd < 0 ? EBADF : REQUEST(file_system_sync, fd)); }

void sync(void) { REQUEST(file_system_sync, AT_FDCWD); }
