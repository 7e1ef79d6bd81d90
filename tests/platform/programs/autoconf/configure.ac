dnl An ordinary project with autoconf, automake and libtool.
AC_INIT([probe],[1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AM_PROG_AR
LT_INIT
AC_CHECK_FUNCS([strdup memcpy fork dup2 mmap sigaction tzset pipe nanosleep strtod no_such_function])
AC_CHECK_LIB([m],[cos])
AC_CHECK_LIB([pthread],[pthread_create])
AC_CHECK_HEADERS([pthread.h setjmp.h termios.h])
AC_CHECK_SIZEOF([long])
AC_C_BIGENDIAN
AC_OPENMP
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
