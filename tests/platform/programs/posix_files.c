// The POSIX that programs use in passing. It works in the empty folder that it is given, and prints
// what gcc's build prints.
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#include "posix_show.h"

#ifndef __unix__
#error "__unix__ is not defined"
#endif

static char home[PATH_MAX];

static int file_with(const char* name, const char* text) {
  const int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
  if (write(fd, text, strlen(text)) < 0) err(1, "%s", name);
  return fd;
}

static void show_mode(const char* name) {
  struct stat status = {0};
  lstat(name, &status);
  printf("mode of %s: %o\n", name, (unsigned)status.st_mode);
}

static void show_place(const char* path) {
  printf("place: %s\n", path == NULL ? error_name() : path + strlen(home));
}

static void modes(void) {
  umask(022);
  const int fd = open("secret.key", O_WRONLY | O_CREAT, 0600);
  show_mode("secret.key");
  close(file_with("data", ""));
  show_mode("data");
  SHOW(umask(0));
  close(creat("open", 0666));
  SHOW(mkdir("wide/", 0777));
  close(open("secret.key", O_WRONLY | O_CREAT, 0666));
  show_mode("open"), show_mode("wide"), show_mode("secret.key");
  SHOW(umask(077));
  fclose(fopen("narrow", "w"));
  SHOW(mkfifo("fifo", 0644));
  show_mode("narrow"), show_mode("fifo");
  umask(022);

  SHOW(fchmod(fd, 0640));
  SHOW(symlink("data", "link"));
  SHOW(chmod("link", 0755));
  SHOW(chmod("absent", 0755));
  SHOW(chmod("", 0755));
  show_mode("secret.key"), show_mode("data"), show_mode("link");
  SHOW(access("data", R_OK | W_OK | X_OK));
  SHOW(access("open", X_OK));
  SHOW(access("absent", F_OK));
  SHOW(fchown(fd, geteuid(), getegid()));
  SHOW(chown("data", -1, getgid()));
  SHOW(lchown("absent", -1, -1));
  SHOW(futimes(fd, (struct timeval[]){{1000, 1}, {2000, 2}}));
  struct stat status;
  SHOW(fstat(fd, &status));
  printf("%u %u %ld %lld %ld\n", status.st_uid, status.st_gid, (long)status.st_blksize,
         (long long)status.st_mtime, status.st_mtim.tv_nsec);
  struct statvfs system;
  SHOW(statvfs(".", &system));
  printf("%lu %lu %llu\n", system.f_bsize, system.f_namemax, (unsigned long long)system.f_blocks);
  SHOW(open(".", O_RDWR | O_DIRECTORY));
  SHOW(open("data/x", O_RDONLY));
  SHOW(read(fd, home, 1));
  SHOW(fdatasync(open("data", 0)));
}

static void folders(void) {
  char path[PATH_MAX];
  mkdir("a", 0777), mkdir("a/b", 0777);
  SHOW(symlink("a/b", "deep"));
  const int top = open(".", O_RDONLY);
  show_place(realpath("deep/../../link", path));
  show_place(realpath("deep/absent", path));
  SHOW(chdir("deep"));
  show_place(getcwd(path, sizeof path));
  show_place(getcwd(path, 2));
  close(file_with("../up", "x"));
  const int inner = open(".", O_RDONLY | O_DIRECTORY);
  SHOW(fchdir(top));
  show_place(getcwd(NULL, 0));
  TRY(openat(inner, "../up", O_RDONLY));
  SHOW(chdir("data"));
  SHOW(rename("a/up", "a/b/down"));
  SHOW(unlinkat(inner, "down", 0));
  SHOW(symlink("loop", "loop"));
  SHOW(open("loop", O_RDONLY));
  SHOW(open("link", O_RDONLY | O_NOFOLLOW));
  SHOW(mkdir("/", 0777));
  SHOW(mkdir(home, 0777));
  glob_t found;
  SHOW(glob("d*", 0, NULL, &found));
  for (size_t i = 0; i < found.gl_pathc; ++i) puts(found.gl_pathv[i]);
  SHOW(write(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0666), "abc", 3));
  SHOW(read(open("/dev/urandom", O_RDONLY), path, 16));
  SHOW(getrandom(path, 1000, GRND_NONBLOCK));
}

static void descriptors(void) {
  const int fd = file_with("shared", "0123456789"), copy = dup(fd);
  SHOW(copy == fd + 1);
  lseek(fd, 4, SEEK_SET);
  SHOW(lseek(copy, 0, SEEK_CUR));
  SHOW(fcntl(fd, F_SETFL, O_APPEND));
  SHOW((fcntl(copy, F_GETFL) & O_APPEND) != 0);
  SHOW(fcntl(fd, F_DUPFD_CLOEXEC, 100));
  SHOW(fcntl(100, F_GETFD));
  SHOW(dup2(100, 101));
  SHOW(fcntl(101, F_GETFD));
  SHOW(fcntl(101, F_SETFD, FD_CLOEXEC));
  SHOW(fcntl(101, F_GETFD));
  SHOW(fcntl(open("shared", O_RDONLY | O_CLOEXEC), F_GETFD));
  SHOW(dup3(fd, fd, 0));
  SHOW(dup2(200, 201));
  SHOW(fcntl(200, F_GETFD));

  int ends[2];
  char text[16] = "";
  SHOW(pipe2(ends, O_NONBLOCK));
  SHOW(read(ends[0], text, 1));
  SHOW(lseek(ends[0], 0, SEEK_SET));
  fflush(stdout);
  const int output = dup(1);
  dup2(ends[1], 1);
  printf("captured"), fflush(stdout);
  dup2(output, 1);
  SHOW(read(ends[0], text, sizeof text));
  puts(text);
  close(ends[1]);
  SHOW(read(ends[0], text, 1));
  fflush(stdout);
  SHOW(write(open("/dev/stdout", O_WRONLY | O_APPEND), "", 0));

  const int other = open("shared", O_RDONLY);
  SHOW(flock(fd, LOCK_EX));
  SHOW(flock(copy, LOCK_EX | LOCK_NB));
  SHOW(flock(other, LOCK_SH | LOCK_NB));
  SHOW(flock(fd, LOCK_UN));
  SHOW(flock(other, LOCK_SH | LOCK_NB));
  struct flock lock = {.l_type = F_RDLCK};
  SHOW(fcntl(other, F_SETLK, &lock));
  lock.l_type = F_WRLCK;
  SHOW(fcntl(other, F_SETLK, &lock));
  SHOW(fcntl(fd, F_SETLKW, &lock));
  SHOW(fcntl(other, F_GETLK, &lock));
  SHOW(lock.l_type == F_UNLCK);
  SHOW(lockf(fd, F_TEST, 0));
}

static void temporary_files(void) {
  char file[] = "tempXXXXXX.txt", folder[] = "tempXXXXXX", wrong[] = "tempXXX", name[L_tmpnam];
  struct stat status;
  SHOW(fstat(mkstemps(file, 4), &status));
  printf("%o %s\n", (unsigned)status.st_mode, file + 10);
  SHOW(stat(mkdtemp(folder), &status));
  printf("%o\n", (unsigned)status.st_mode);
  SHOW(mkstemp(wrong));
  SHOW(strncmp(tmpnam(name), "/tmp/", 5));
  FILE* stream = tmpfile();
  fputs("kept", stream);
  rewind(stream);
  puts(fgets(name, sizeof name, stream));
}

static void waits(void) {
  int ends[2];
  SHOW(pipe(ends));
  fd_set in, out, odd;
  FD_ZERO(&in);
  FD_ZERO(&out);
  FD_SET(ends[0], &in), FD_SET(ends[1], &out);
  odd = in;
  struct timeval limit = {0, 1500};
  SHOW(select(ends[1] + 1, &in, NULL, &odd, &limit));
  printf("%d %ld\n", FD_ISSET(ends[0], &in), (long)limit.tv_usec);
  SHOW(write(ends[1], "x", 1));
  FD_SET(ends[0], &in), FD_SET(ends[0], &odd);
  SHOW(select(ends[1] + 1, &in, &out, &odd, NULL));
  printf("%d %d %d\n", FD_ISSET(ends[0], &in), FD_ISSET(ends[1], &out), FD_ISSET(ends[0], &odd));
  close(ends[1]);
  SHOW(pselect(ends[1] + 1, NULL, &out, NULL, NULL, NULL));
  FD_SET(ends[0], &odd);
  SHOW(pselect(ends[0] + 1, NULL, NULL, &odd, &(struct timespec){0, 1000}, NULL));
  struct pollfd files[] = {
      {ends[0], POLLIN | POLLPRI}, {ends[0], 0}, {ends[1], POLLOUT}, {-1, POLLIN}};
  SHOW(poll(files, 4, -1));
  printf("%d %d %d %d\n", files[0].revents == (POLLIN | POLLHUP), files[1].revents == POLLHUP,
         files[2].revents == POLLNVAL, files[3].revents);
  SHOW(poll(NULL, 0, 1));
  SHOW(ppoll(NULL, 0, &(struct timespec){0, -1}, NULL));
}

static void mappings(void) {
  const int both = PROT_READ | PROT_WRITE, anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  const long page = sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 3 * page, both, anonymous | MAP_NORESERVE, -1, 0);
  SHOW((uintptr_t)pages % page);
  memset(pages, 7, 3 * page);
  SHOW(munmap(pages + page, page));
  SHOW(msync(pages + page, page, MS_ASYNC));
  SHOW(madvise(pages, page, MADV_DONTNEED));
  printf("%d %d\n", pages[1], pages[2 * page]);
  SHOW(munmap(pages + 1, page));
  SHOW(munmap(pages, 3 * page));
  munmap(memset(mmap(NULL, page, both, anonymous, -1, 0), '?', page), page);
  SHOW(((char*)mmap(NULL, 7, both, anonymous, -1, 0))[page - 1]);
  char* large = mmap(NULL, 64 << 20, PROT_NONE, anonymous, -1, 0);
  SHOW(mprotect(large, page, both));
  SHOW(large[5]++);
  SHOW(munmap(large, 64 << 20));

  char text[8] = "";
  const int fd = file_with("state.txt", "count=0"), reader = open("state.txt", O_RDONLY);
  char* shared = mmap(NULL, 7, both, MAP_SHARED, fd, 0);
  char* view = mmap(NULL, 7, PROT_READ, MAP_SHARED, reader, 0);
  char* own = mmap(NULL, 7, both, MAP_PRIVATE, reader, 0);
  own[0] = 'C';
  shared[6] = '1';
  SHOW(pread(reader, text, 7, 0));
  SHOW(pwrite(fd, "m", 1, 0));
  printf("%s %s %s %s\n", text, shared, view, own);
  SHOW(msync(shared, 7, MS_SYNC));
  shared[6] = '2';
  SHOW(munmap(shared, 7));
  // Its addresses are used again, and must no longer reach the file.
  memset(mmap(NULL, 7, both, anonymous, -1, 0), '?', 7);
  puts(view);
  TRY(mmap(NULL, 7, both, MAP_SHARED, reader, 0));
  TRY(mmap(NULL, 7, PROT_READ, MAP_SHARED, reader, 1));
  TRY(mmap(NULL, 7, PROT_READ, MAP_SHARED, 300, 0));
  TRY(mmap(NULL, 0, both, anonymous, -1, 0));

  // A ring buffer, whose file is mapped twice in a row.
  SHOW(ftruncate(fd, page));
  char* ring = mmap(NULL, 2 * page, PROT_NONE, anonymous, -1, 0);
  for (int i = 0; i < 2; ++i) TRY(mmap(ring + i * page, page, both, MAP_SHARED | MAP_FIXED, fd, 0));
  strcpy(ring + page - 2, "wrapped");
  puts((char* volatile){ring});

  char* first = sbrk(1000);
  memset(first, 1, 1000);
  SHOW((char*)sbrk(100000) - first);
  SHOW((char*)sbrk(-100000) - first);
  SHOW((char*)sbrk(0) - first);
}

static void clocks(void) {
  struct tms before, after;
  struct rusage start, end;
  const clock_t clock_start = clock(), ticks = times(&before);
  getrusage(RUSAGE_SELF, &start);
  usleep(300000);
  SHOW(clock() - clock_start < CLOCKS_PER_SEC / 5);
  SHOW(times(&after) - ticks >= sysconf(_SC_CLK_TCK) / 4);
  SHOW(after.tms_utime - before.tms_utime < sysconf(_SC_CLK_TCK) / 5);
  getrusage(RUSAGE_SELF, &end);
  timersub(&end.ru_utime, &start.ru_utime, &end.ru_utime);
  SHOW(end.ru_utime.tv_sec == 0 && end.ru_utime.tv_usec < 200000 && end.ru_maxrss > 0);
  struct timespec time;
  for (clockid_t id = CLOCK_REALTIME; id <= CLOCK_BOOTTIME; ++id) {
    SHOW(clock_gettime(id, &time) + clock_getres(id, NULL));
  }
  SHOW(clock_gettime(99, &time));
  pthread_condattr_t attributes;
  clockid_t chosen = -1;
  pthread_condattr_init(&attributes);
  SHOW(pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC));
  pthread_condattr_getclock(&attributes, &chosen);
  SHOW(chosen == CLOCK_MONOTONIC);
}

static void identity(void) {
  char host[256];
  SHOW(gethostname(host, sizeof host));
  const struct passwd* user = getpwuid(getuid());
  const struct group* group = getgrgid(getgid());
  printf("%s %s %s %s\n", host, user ? user->pw_name : "", user ? user->pw_dir : "",
         group ? group->gr_name : "");
  SHOW(getppid());
  SHOW(getgroups(0, NULL));
  SHOW(getpriority(PRIO_PROCESS, 0));
  SHOW(setuid(getuid()));
  struct rlimit limit;
  SHOW(getrlimit(RLIMIT_NOFILE, &limit));
  SHOW(limit.rlim_cur == (rlim_t)sysconf(_SC_OPEN_MAX));
}

int main(int count, char** arguments) {
  if (count != 2 || chdir(arguments[1]) != 0 || getcwd(home, sizeof home) == NULL)
    err(1, "no folder");
  modes();
  folders();
  descriptors();
  temporary_files();
  waits();
  mappings();
  clocks();
  identity();
}
