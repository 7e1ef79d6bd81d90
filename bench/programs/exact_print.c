// Linked with -Wl,--wrap=fprintf, makes a program print each lone float with all its bits.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int __wrap_fprintf(FILE* file, const char* format, ...) {
  va_list values;
  va_start(values, format);
  int lone_float = format[0] == '%' && format[1 + strspn(format + 1, "0123456789.l")] == 'f';
  int count = vfprintf(file, lone_float ? "%a " : format, values);
  va_end(values);
  return count;
}
