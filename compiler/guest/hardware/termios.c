// The settings of serial ports and terminals. A struct termios begins with the kernel's.
#include <sys/ioctl.h>
#include <termios.h>

#include "compiler/guest/host.h"

int tcgetattr(int fd, struct termios* settings) {
  struct termios read = {0};
  if (ioctl(fd, TCGETS, &read) != 0) return -1;
  read.c_ispeed = read.c_ospeed = cfgetospeed(&read);
  *settings = read;
  return 0;
}

int tcsetattr(int fd, int when, const struct termios* settings) {
  if (when != TCSANOW && when != TCSADRAIN && when != TCSAFLUSH) return posix_result(EINVAL);
  return ioctl(fd, when == TCSANOW ? TCSETS : when == TCSADRAIN ? TCSETSW : TCSETSF, settings);
}

int tcdrain(int fd) { return ioctl(fd, TCSBRK, 1); }
int tcgetwinsize(int fd, struct winsize* size) { return ioctl(fd, TIOCGWINSZ, size); }
int tcsetwinsize(int fd, const struct winsize* size) { return ioctl(fd, TIOCSWINSZ, size); }

// As in glibc and musl, a port has one speed for both directions.

speed_t cfgetospeed(const struct termios* settings) { return settings->c_cflag & CBAUD; }
speed_t cfgetispeed(const struct termios* settings) { return settings->c_cflag & CBAUD; }

int cfsetospeed(struct termios* settings, speed_t speed) {
  if (speed & ~CBAUD) return posix_result(EINVAL);
  settings->c_cflag = (settings->c_cflag & ~CBAUD) | speed;
  settings->c_ispeed = settings->c_ospeed = speed;
  return 0;
}

int cfsetispeed(struct termios* settings, speed_t speed) {
  return speed == B0 ? 0 : cfsetospeed(settings, speed);
}

/// As in glibc, the speed may also be a number of bits a second.
int cfsetspeed(struct termios* settings, speed_t speed) {
  // In the order of their codes, which run from B0 to B38400 and then from B57600.
  static const speed_t rates[] = {
      0,      50,      75,      110,     134,     150,     200,     300,     600,    1200,   1800,
      2400,   4800,    9600,    19200,   38400,   57600,   115200,  230400,  460800, 500000, 576000,
      921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
  for (speed_t i = 0; i < sizeof rates / sizeof *rates; ++i) {
    if (speed == rates[i]) return cfsetospeed(settings, i <= B38400 ? i : B57600 + i - B38400 - 1);
  }
  return cfsetospeed(settings, speed);
}
