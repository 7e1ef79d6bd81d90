// What programs such as SQLite, zstd and Lua use in passing. It only has to compile and link.
#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/cdefs.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifndef __unix__
#error "__unix__ is not defined"
#endif

int main(int count, char** words) {
  if (count > 1) {
    char name[L_tmpnam] = "XXXXXX";
    struct sigaction action;
    struct timespec time;
    sigaction(SIGINT, NULL, &action);
    fcntl(1, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    fchmod(1, 0600);
    fchown(1, geteuid(), -1);
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    popen(words[1], "r");
    posix_spawnp(NULL, words[1], NULL, NULL, words, NULL);
    alarm(1);
    dup2(1, 2);
    mkstemp(name);
    free(realpath(".", NULL));
    tzset();
  }
  puts("linked");
}
