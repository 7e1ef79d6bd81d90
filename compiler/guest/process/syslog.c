// The system log is the standard error stream, which a service manager passes on to its journal.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

extern char* __progname;

static const char* log_name;
static int log_options;
static int log_mask = LOG_UPTO(LOG_DEBUG);

void openlog(const char* name, int options, int facility) {
  (void)facility;
  log_name = name;
  log_options = options;
}

void closelog(void) { log_name = NULL; }

int setlogmask(int mask) {
  const int old = log_mask;
  if (mask != 0) log_mask = mask;
  return old;
}

void vsyslog(int priority, const char* format, va_list arguments) {
  if (!(log_mask & LOG_MASK(priority & LOG_PRIMASK))) return;
  const int error = errno;
  char message[4096] = "";
  vsnprintf(message, sizeof message, format, arguments);
  const size_t size = strlen(message);
  char process[16] = "";
  if (log_options & LOG_PID) snprintf(process, sizeof process, "[%d]", getpid());
  fprintf(stderr, "%s%s: %s%s", log_name != NULL ? log_name : __progname, process, message,
          size != 0 && message[size - 1] == '\n' ? "" : "\n");
  errno = error;
}

void syslog(int priority, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsyslog(priority, format, arguments);
  va_end(arguments);
}
