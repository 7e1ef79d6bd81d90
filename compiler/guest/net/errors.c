// Describes the error numbers that WASI lacks, which wasi-libc would call a success.
#include <errno.h>
#include <string.h>

char* __original_strerror(int);

char* strerror(int error) {
  switch (error) {
    case EHOSTDOWN:
      return "Host is down";
    case EREMOTEIO:
      return "Remote I/O error";
    case ENODATA:
      return "No data available";
    case ETIME:
      return "Timer expired";
    default:
      return error >= 0 && error <= ENOTCAPABLE ? __original_strerror(error) : "Unknown error";
  }
}
