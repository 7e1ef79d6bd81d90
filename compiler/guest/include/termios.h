/* The settings of serial ports and terminals, with the numbers of Linux. */
#ifndef _TERMIOS_H
#define _TERMIOS_H

#include <features.h>

#define __NEED_pid_t
#define __NEED_struct_winsize
#include <bits/alltypes.h>

typedef unsigned char cc_t;
typedef unsigned speed_t;
typedef unsigned tcflag_t;
#define NCCS 32

/* Programs know two of musl's fields by glibc's names. */
#define __c_ispeed c_ispeed
#define __c_ospeed c_ospeed
#include <bits/termios.h>
#undef __c_ispeed
#undef __c_ospeed

#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#include <sys/ttydefaults.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

int tcgetattr(int, struct termios*);
int tcsetattr(int, int, const struct termios*);
int tcgetwinsize(int, struct winsize*);
int tcsetwinsize(int, const struct winsize*);
int tcsendbreak(int, int);
int tcdrain(int);
int tcflush(int, int);
int tcflow(int, int);
pid_t tcgetsid(int);

speed_t cfgetispeed(const struct termios*);
speed_t cfgetospeed(const struct termios*);
int cfsetispeed(struct termios*, speed_t);
int cfsetospeed(struct termios*, speed_t);
int cfsetspeed(struct termios*, speed_t);
void cfmakeraw(struct termios*);

#ifdef __cplusplus
}
#endif

#endif
