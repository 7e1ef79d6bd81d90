// What these programs share: errors, memory, numbers on the command line, and named files.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PI 3.14159265358979323846

__attribute__((format(printf, 1, 2))) _Noreturn static inline void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(1);
}

_Noreturn static inline void usage(const char* text) {
  fprintf(stderr, "usage: %s\n", text);
  exit(2);
}

static inline void* allocate(size_t count, size_t size) {
  void* memory = calloc(count, size);
  if (!memory) fail("out of memory");
  return memory;
}

static inline int number_argument(const char* text, const char* meaning, int least, int most) {
  char* end = NULL;
  const long number = strtol(text, &end, 10);
  if (end == text || *end != '\0' || number < least || number > most) {
    fprintf(stderr, "%s must be a whole number from %d to %d, not \"%s\"\n", meaning, least, most,
            text);
    exit(2);
  }
  return (int)number;
}

typedef struct {
  FILE* stream;
  const char* name;
} File;

// The path "-" is standard input.
static inline File open_input(const char* path) {
  if (strcmp(path, "-") == 0) return (File){stdin, "standard input"};
  const File file = {fopen(path, "rb"), path};
  if (!file.stream) fail("%s: cannot open it: %s", path, strerror(errno));
  return file;
}

// For a read that came short: says what the system said, or else `problem`.
_Noreturn static inline void fail_reading(File file, const char* problem) {
  fail("%s: %s", file.name, ferror(file.stream) ? strerror(errno) : problem);
}

// The path "-" is standard output.
static inline File open_output(const char* path) {
  if (strcmp(path, "-") == 0) return (File){stdout, "standard output"};
  const File file = {fopen(path, "wb"), path};
  if (!file.stream) fail("%s: cannot create it: %s", path, strerror(errno));
  return file;
}

// Sends what has been printed on at once.
static inline void flush_results(void) {
  if (fflush(stdout) != 0 || ferror(stdout)) {
    fail("standard output: cannot write it: %s", strerror(errno));
  }
}

static inline void close_output(File file) {
  if (ferror(file.stream) || fclose(file.stream) != 0) {
    fail("%s: cannot write it: %s", file.name, strerror(errno));
  }
}
