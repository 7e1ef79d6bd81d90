// Gives every stream a private buffer in a program that has private memory, since a secret that is
// read or written passes through one. The linker redirects three functions here.
#include "compiler/guest/musl.h"

#include <errno.h>
#include <stdio.h>
#include <stdio_impl.h>
#include <stdlib.h>
#include <unistd.h>

#include "compiler/guest/pages.h"
#include "compiler/guest/private/heap.h"
#include "compiler/guest/private/locks.h"

int __real_setvbuf(FILE* file, char* buffer, int mode, size_t size);
int __real_fclose(FILE* file);
FILE* __real___ofl_add(FILE* file);

typedef struct Stream {
  FILE* file;
  char* buffer;
  struct Stream* next;
} Stream;

/// The streams' lock guards this list.
static Stream* buffered;

/// The link that points to the file's entry, or else the null one at the end.
static Stream** link_to(const FILE* file) {
  Stream** link = &buffered;
  while (*link != NULL && (*link)->file != file) link = &(*link)->next;
  return link;
}

/// Null if memory is short.
static char* buffer_of(FILE* file) {
  Stream** link = link_to(file);
  if (*link == NULL) {
    if ((*link = malloc(sizeof(Stream))) == NULL) return NULL;
    **link = (Stream){file, __ferry_allocate_private(page_size), NULL};
  }
  return (*link)->buffer;
}

/// The C standard allows a stream not to use the buffer that it is offered.
int __wrap_setvbuf(FILE* file, char* offered, int mode, size_t size) {
  (void)offered;
  (void)size;
  const bool acquired = __ferry_lock_library(streams);
  char* buffer = mode == _IONBF ? NULL : buffer_of(file);
  const int result = __real_setvbuf(file, buffer, buffer == NULL ? _IONBF : mode, page_size);
  __ferry_unlock_library(streams, acquired);
  return result;
}

/// Before every constructor of the user's. Standard error has no buffer.
__attribute__((constructor(100))) static void buffer_standard_streams(void) {
  const int error = errno;
  setvbuf(stdin, NULL, isatty(STDIN_FILENO) ? _IOLBF : _IOFBF, 0);
  setvbuf(stdout, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, 0);
  errno = error;
}

/// Every function that opens a stream ends by adding it to the library's list.
FILE* __wrap___ofl_add(FILE* file) {
  if (file->buf_size != 0) setvbuf(file, NULL, file->lbf == '\n' ? _IOLBF : _IOFBF, 0);
  return __real___ofl_add(file);
}

int __wrap_fclose(FILE* file) {
  const bool acquired = __ferry_lock_library(streams);
  Stream** link = link_to(file);
  // The library still looks at a standard stream that has been closed.
  Stream* stream = file == stdin || file == stdout || file == stderr ? NULL : *link;
  if (stream != NULL) *link = stream->next;
  const int result = __real_fclose(file);
  if (stream != NULL) __ferry_free_private(stream->buffer);
  free(stream);
  __ferry_unlock_library(streams, acquired);
  return result;
}

// These two replace those of cxx/file_buffers.cpp.

void* __ferry_new_file_buffer(size_t size) {
  void* buffer = __ferry_allocate_private(size);
  if (buffer == NULL) abort();
  return buffer;
}

void __ferry_delete_file_buffer(void* buffer) { __ferry_free_private(buffer); }
