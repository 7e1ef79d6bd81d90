// Temporary files and their names.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/guest/host.h"

enum { random_letters = 6, most_attempts = 100 };

/// Fills in the Xs before the suffix until `claim` has no EEXIST, and gives its result.
static int claim_name(char* pattern, int suffix, int (*claim)(const char* path, int flags),
                      int flags) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const int place = (int)strlen(pattern) - random_letters - (suffix < 0 ? 0 : suffix);
  if (suffix < 0 || place < 0 || strncmp(pattern + place, "XXXXXX", random_letters) != 0) {
    return posix_result(EINVAL);
  }
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    unsigned char random[random_letters];
    if (getentropy(random, sizeof random) != 0) return -1;
    for (int i = 0; i < random_letters; ++i)
      pattern[place + i] = letters[random[i] % (sizeof letters - 1)];
    const int result = claim(pattern, flags);
    if (result >= 0 || errno != EEXIST) return result;
  }
  return -1;
}

static int claim_file(const char* path, int flags) {
  return open(path, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
}

static int claim_folder(const char* path, int flags) {
  (void)flags;
  return mkdir(path, S_IRWXU);
}

static int claim_nothing(const char* path, int flags) {
  (void)flags;
  struct stat status;
  if (lstat(path, &status) == 0) return posix_result(EEXIST);
  return errno == ENOENT ? 0 : -1;
}

int mkostemps(char* pattern, int suffix, int flags) {
  return claim_name(pattern, suffix, claim_file, flags);
}
int mkostemp(char* pattern, int flags) { return mkostemps(pattern, 0, flags); }
int mkstemps(char* pattern, int suffix) { return mkostemps(pattern, suffix, 0); }
int mkstemp(char* pattern) { return mkostemps(pattern, 0, 0); }

char* mkdtemp(char* pattern) {
  return claim_name(pattern, 0, claim_folder, 0) == 0 ? pattern : NULL;
}

char* mktemp(char* pattern) {
  if (claim_name(pattern, 0, claim_nothing, 0) != 0) *pattern = '\0';
  return pattern;
}

char* tmpnam(char* buffer) {
  static char own[L_tmpnam];
  char* name = strcpy(buffer != NULL ? buffer : own, P_tmpdir "/fileXXXXXX");
  return claim_name(name, 0, claim_nothing, 0) == 0 ? name : NULL;
}

FILE* tmpfile(void) {
  int fd = -1;
  if (posix_result(REQUEST(temporary_file_open, ADDRESS(&fd))) != 0) return NULL;
  FILE* stream = fdopen(fd, "w+");
  if (stream == NULL) close(fd);
  return stream;
}
