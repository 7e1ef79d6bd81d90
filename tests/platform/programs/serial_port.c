// Checks termios on the port of its first argument, which sends back whatever it is sent. With a
// second argument it makes the port raw, and then traps, waits for ever, or exits.
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

static int port;
static struct termios settings;
static char text[64];

static void read_by(int minimum, int deciseconds) {
  settings.c_cc[VMIN] = minimum;
  settings.c_cc[VTIME] = deciseconds;
  EXPECT(tcsetattr(port, TCSADRAIN, &settings) == 0);
}

/// Returns when the bytes have come back.
static void loop_back(const char* bytes) {
  const int size = strlen(bytes);
  EXPECT(write(port, bytes, size) == size && tcdrain(port) == 0);
  for (int count = 0; ioctl(port, FIONREAD, &count) == 0 && count < size;) usleep(1000);
}

/// Whether a read gives `size` bytes, and not before the timer has run out.
static int reads_late(int size) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  const int read_size = read(port, text, sizeof text);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return read_size == size &&
         end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9 > 0.08;
}

static void check_reads(void) {
  read_by(0, 0);
  EXPECT(read(port, text, 1) == 0);
  read_by(0, 1);
  EXPECT(reads_late(0));
  loop_back("ab");
  EXPECT(read(port, text, sizeof text) == 2);
  read_by(5, 1);
  loop_back("abc");
  EXPECT(reads_late(3));
  read_by(5, 0);
  loop_back("abc");
  EXPECT(poll(&(struct pollfd){port, POLLIN, 0}, 1, 0) == 0 && read(port, text, 2) == 2);
  EXPECT(fcntl(port, F_SETFL, O_NONBLOCK) == 0 && read(port, text, sizeof text) == 1);
  EXPECT_ERROR(read(port, text, sizeof text), EAGAIN);
  EXPECT(fcntl(port, F_SETFL, 0) == 0 && write(port, "\r\n\3\21\377", 5) == 5);
  EXPECT(read(port, text, sizeof text) == 5 && memcmp(text, "\r\n\3\21\377", 5) == 0);
  read_by(0, 0);
  loop_back("stale");
  EXPECT(tcflush(port, TCIFLUSH) == 0 && read(port, text, 1) == 0);
}

static void check_settings(void) {
  struct termios now = {0};
  EXPECT(cfsetispeed(&now, B9600) == 0 && cfgetispeed(&now) == B9600);
  EXPECT(ioctl(port, 0x5401 /* TCGETS */, text) == 0);
  EXPECT(cfsetspeed(&settings, 115200) == 0 && tcsetattr(port, TCSAFLUSH, &settings) == 0);
  EXPECT(tcgetattr(port, &now) == 0 && cfgetospeed(&now) == B115200 && !(now.c_lflag & ICANON));
  EXPECT_ERROR(tcsetattr(port, 9, &settings), EINVAL);
  struct winsize size = {24, 80, 0, 0};
  EXPECT(ioctl(port, TIOCSWINSZ, &size) == 0);
  size.ws_col = 0;
  EXPECT(ioctl(port, TIOCGWINSZ, &size) == 0 && size.ws_col == 80);
  EXPECT(ioctl(port, TIOCEXCL) == 0 && ioctl(port, TIOCNXCL) == 0 && tcflow(port, TCOON) == 0);
  EXPECT_ERROR(ioctl(port, TIOCGWINSZ, NULL), EFAULT);
  EXPECT_ERROR(tcgetattr(STDOUT_FILENO, &now), ENOTTY);
#ifdef __wasm__
  EXPECT_ERROR(ioctl(port, TIOCSTI, "x"), ENOTTY);
#endif
}

int main(int argc, char** argv) {
  port = strcmp(argv[1], "-") == 0 ? STDIN_FILENO : open(argv[1], O_RDWR | O_NOCTTY);
  if (port < 0 || tcgetattr(port, &settings) != 0) return perror(argv[1]), 1;
  cfmakeraw(&settings);
  read_by(5, 0);
  if (argc > 2) {
    if (strcmp(argv[2], "trap") == 0) __builtin_trap();
    return strcmp(argv[2], "wait") == 0 && read(port, text, 2);
  }
  check_settings();
  check_reads();
  puts("done");
}
