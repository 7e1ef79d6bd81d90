// The program's name, for err and syslog. Only a program that uses it has this constructor.
#include <stdlib.h>
#include <string.h>
#include <wasi/api.h>

char* __progname = "";
char* __progname_full = "";
extern char* program_invocation_short_name __attribute__((alias("__progname")));
extern char* program_invocation_name __attribute__((alias("__progname_full")));

__attribute__((constructor(60))) static void find_name(void) {
  size_t count = 0, size = 0;
  if (__wasi_args_sizes_get(&count, &size) != 0 || count == 0) return;
  uint8_t** arguments = malloc(count * sizeof *arguments + size);
  if (arguments == NULL || __wasi_args_get(arguments, (uint8_t*)(arguments + count)) != 0) return;
  __progname_full = (char*)arguments[0];
  char* slash = strrchr(__progname_full, '/');
  __progname = slash != NULL ? slash + 1 : __progname_full;
}
