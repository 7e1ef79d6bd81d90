// Shows a prompt before the program waits for a terminal, as glibc does.
#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <unistd.h>

size_t __original___stdio_read(FILE* stream, unsigned char* buffer, size_t size);

size_t __stdio_read(FILE* stream, unsigned char* buffer, size_t size) {
  if (__flbf(stdout) && __fpending(stdout) != 0) {
    const int error = errno;
    if (isatty(fileno(stream))) fflush(stdout);
    errno = error;
  }
  return __original___stdio_read(stream, buffer, size);
}
