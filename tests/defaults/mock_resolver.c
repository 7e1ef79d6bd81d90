// For LD_PRELOAD: the name in MOCK_NAME resolves to each HOST:PORT of MOCK_ADDRESSES in turn, after
// MOCK_DELAY seconds. Other hosts must be numeric, so no question leaves the process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints,
                struct addrinfo** list) {
  __typeof__(getaddrinfo)* real = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "getaddrinfo");
  struct addrinfo numeric = *hints;
  numeric.ai_flags |= AI_NUMERICHOST;
  if (strcmp(name, getenv("MOCK_NAME")) != 0) return real(name, service, &numeric, list);

  sleep((unsigned)atoi(getenv("MOCK_DELAY")));
  char host[16];
  char port[6];
  int used = 0;
  for (const char* rest = getenv("MOCK_ADDRESSES");
       sscanf(rest, " %15[^:]:%5s%n", host, port, &used) == 2; rest += used) {
    if (real(host, port, &numeric, list) != 0) return EAI_FAIL;
    list = &(*list)->ai_next;
  }
  return 0;
}
