// For LD_PRELOAD: a resolver that reports each question, and lets none leave the process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints,
                struct addrinfo** list) {
  static int moves = 0;
  __typeof__(getaddrinfo)* real = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "getaddrinfo");
  dprintf(STDERR_FILENO, "resolver: %s\n", name);
  while (strcmp(name, "silent.test") == 0) pause();
  if (strcmp(name, "moving.test") == 0) name = moves++ == 0 ? "127.0.0.2" : "127.0.0.1";
  if (strcmp(name, "broker.test") == 0) name = "127.0.0.1";
  if (strcmp(name, "other.test") == 0) name = "127.0.0.3";
  if (strcmp(name, "blocked.test") == 0) name = "0.0.0.0";
  struct addrinfo numeric = *hints;
  numeric.ai_flags |= AI_NUMERICHOST;
  return real(name, service, &numeric, list);
}
