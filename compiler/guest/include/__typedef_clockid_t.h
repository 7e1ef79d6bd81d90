/* A clock is a number, as on Linux. In wasi-libc it is a pointer, which is passed in the same way.
 */
#ifndef FERRY_TYPEDEF_CLOCKID_T_H
#define FERRY_TYPEDEF_CLOCKID_T_H

typedef int clockid_t;

#endif
