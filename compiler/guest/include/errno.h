/* Adds errors of Linux that WASI lacks, which programs for sockets and devices name. No call gives
   them. The last four have libc++'s numbers. */
#include_next <errno.h>

#ifndef EHOSTDOWN
#define EHOSTDOWN 100
#define ESHUTDOWN 101
#define EPFNOSUPPORT 102
#define ESOCKTNOSUPPORT 103
#define ETOOMANYREFS 104
#define ENONET 105
#define EREMOTEIO 106
#define ECOMM 107
#define EBADFD 108
#define ENODATA 9919
#define ENOSR 9922
#define ENOSTR 9924
#define ETIME 9935
#endif
