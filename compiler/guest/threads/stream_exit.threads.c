// Flushes the streams at exit. musl would wait for each one's lock, which a thread keeps for as
// long as it waits for input. As with glibc, such a thread must not keep the program from ending.
#include "compiler/guest/threads/self.h"

#include <stdio_impl.h>

// Each standard stream that the program uses replaces one of these.
weak FILE* volatile __stdin_used;
weak FILE* volatile __stdout_used;
weak FILE* volatile __stderr_used;

/// The lock is never given back.
static void finish(FILE* file) {
  if (file == NULL) return;
  const int self = __pthread_self()->tid;
  for (int owner; (owner = a_cas(&file->lock, 0, self)) > 0 && (owner & ~MAYBE_WAITERS) != self;) {
    // A stream that is being read has nothing to write.
    if (*(unsigned char* volatile*)&file->wend == NULL) return;
    __builtin_wasm_memory_atomic_wait32((int*)&file->lock, owner, 1000000);
  }
  if (file->wpos != file->wbase) file->write(file, NULL, 0);
  if (file->rpos != file->rend) file->seek(file, file->rpos - file->rend, SEEK_CUR);
}

void __stdio_exit(void) {
  for (FILE* file = *__ofl_lock(); file != NULL; file = file->next) finish(file);
  finish(__stdin_used);
  finish(__stdout_used);
  finish(__stderr_used);
}
weak_alias(__stdio_exit, __stdio_exit_needed);
