// Refuses the locales that the library lacks. musl accepts any name, and then acts as in "C".
#include "compiler/guest/musl.h"

#include <errno.h>
#include <locale_impl.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

const struct __locale_map* __original___get_locale(int category, const char* name);

static bool is_utf8(const char* name) {
  const char* encoding = strchr(name, '.');
  return encoding && (strcasecmp(encoding, ".UTF-8") == 0 || strcasecmp(encoding, ".utf8") == 0);
}

const struct __locale_map* __get_locale(int category, const char* name) {
  if (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0) {
    return __original___get_locale(category, "C");
  }
  // The empty name asks for the default.
  if (name[0] == '\0' || (is_utf8(name) && (strncmp(name, "C.", 2) == 0 || category == LC_CTYPE))) {
    return __original___get_locale(category, "C.UTF-8");
  }
  errno = ENOENT;
  return LOC_MAP_FAILED;
}
