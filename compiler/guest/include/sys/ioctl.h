/* ioctl, with the requests' numbers of Linux. docs/hardware.md lists those that work. */
#ifndef _SYS_IOCTL_H
#define _SYS_IOCTL_H

#define __NEED_struct_winsize
#include <asm/ioctls.h>
#include <bits/alltypes.h>
#include <linux/sockios.h>
#include <sys/ttydefaults.h>

#define TIOCM_LE 0x001
#define TIOCM_DTR 0x002
#define TIOCM_RTS 0x004
#define TIOCM_ST 0x008
#define TIOCM_SR 0x010
#define TIOCM_CTS 0x020
#define TIOCM_CAR 0x040
#define TIOCM_RNG 0x080
#define TIOCM_DSR 0x100
#define TIOCM_CD TIOCM_CAR
#define TIOCM_RI TIOCM_RNG

#ifdef __cplusplus
extern "C" {
#endif

int ioctl(int, unsigned long, ...);

#ifdef __cplusplus
}
#endif

#endif
