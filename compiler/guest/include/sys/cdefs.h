/* The macros of glibc's header that libraries use in theirs. */
#ifndef FERRY_SYS_CDEFS_H
#define FERRY_SYS_CDEFS_H

#ifdef __cplusplus
#define __BEGIN_DECLS extern "C" {
#define __END_DECLS }
#define __THROW throw()
#else
#define __BEGIN_DECLS
#define __END_DECLS
#define __THROW __attribute__((__nothrow__))
#endif

#define __P(parameters) parameters

#endif
