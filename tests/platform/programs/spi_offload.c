// An offloaded call sums what SPI transfers have put in a buffer that the server already holds.
#include <fcntl.h>
#include <linux/spi/spidev.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>

static uint8_t sent[1 << 16], samples[1 << 16];

__attribute__((noinline)) unsigned sum_samples(const uint8_t* bytes, int size) {
  unsigned sum = 0;
  for (int i = 0; i < size; ++i) sum += bytes[i];
  return sum;
}

int main(int argc, char** argv) {
  const int fd = open(argv[argc - 1], O_RDWR);
  for (int round = 0; round < 3; ++round) {
    sent[0] = round;
    const struct spi_ioc_transfer transfer = {(uintptr_t)sent, (uintptr_t)samples + 30000,
                                              .len = 1};
    if (ioctl(fd, SPI_IOC_MESSAGE(1), &transfer) != 1) return 1;
    printf("%u\n", sum_samples(samples, sizeof samples - argc));
  }
}
