// Drives the devices of mock_hardware.c, in the folder of its argument.
#include <fcntl.h>
#include <linux/gpio.h>
#include <linux/i2c-dev.h>
#include <linux/i2c.h>
#include <linux/serial.h>
#include <linux/spi/spidev.h>
#include <poll.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "expect.h"

static const char* folder;

static int open_device(const char* name, int flags) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return open(path, flags);
}

static int smbus(int fd, int direction, int command, int kind, void* data) {
  return ioctl(fd, I2C_SMBUS, &(struct i2c_smbus_ioctl_data){direction, command, kind, data});
}

static void check_i2c(int fd) {
  unsigned long functions[2] = {0, 7};
  EXPECT(ioctl(fd, I2C_FUNCS, functions) == 0 && functions[0] == I2C_FUNC_I2C && functions[1] == 7);
  uint8_t written[] = {4, 0x11, 0x22, 0x33}, got[4] = {0};
  struct i2c_msg messages[] = {
      {0x48, 0, 4, written}, {0x48, 0, 1, written}, {0x48, I2C_M_RD, 3, got}};
  EXPECT(ioctl(fd, I2C_RDWR, &(struct i2c_rdwr_ioctl_data){messages, 3}) == 3);
  EXPECT(memcmp(got, "\x11\x22\x33", 4) == 0);
  EXPECT_ERROR(ioctl(fd, I2C_RDWR, &(struct i2c_rdwr_ioctl_data){messages, 43}), EINVAL);

  EXPECT_ERROR(smbus(fd, I2C_SMBUS_WRITE, 0, I2C_SMBUS_QUICK, NULL), ENXIO);
  EXPECT(ioctl(fd, I2C_SLAVE, 0x48) == 0 &&
         smbus(fd, I2C_SMBUS_WRITE, 0, I2C_SMBUS_QUICK, NULL) == 0);
  union i2c_smbus_data data = {.word = 0xbeef};
  EXPECT(smbus(fd, I2C_SMBUS_WRITE, 7, I2C_SMBUS_WORD_DATA, &data) == 0);
  EXPECT(smbus(fd, I2C_SMBUS_READ, 5, I2C_SMBUS_BYTE_DATA, &data) == 0 && data.word == 0xbe22);
  data.block[0] = 3;
  EXPECT(smbus(fd, I2C_SMBUS_READ, 6, I2C_SMBUS_I2C_BLOCK_DATA, &data) == 0);
  EXPECT(memcmp(data.block, "\3\x33\xef\xbe", 4) == 0);
}

static void check_spi(int fd) {
  uint32_t speed = 0;
  uint8_t mode[2] = {0, 7};
  EXPECT(ioctl(fd, SPI_IOC_WR_MAX_SPEED_HZ, &(uint32_t){500000}) == 0);
  EXPECT(ioctl(fd, SPI_IOC_RD_MAX_SPEED_HZ, &speed) == 0 && speed == 500000);
  EXPECT(ioctl(fd, SPI_IOC_WR_MODE, &(uint8_t){SPI_MODE_3}) == 0);
  EXPECT(ioctl(fd, SPI_IOC_RD_MODE, mode) == 0 && mode[0] == SPI_MODE_3 && mode[1] == 7);
  uint8_t got[4] = {0};
  const struct spi_ioc_transfer transfers[] = {
      {.tx_buf = (uintptr_t)"\1\2", .rx_buf = (uintptr_t)got, .len = 2},
      {.tx_buf = (uintptr_t)"\3", .len = 1},
      {.rx_buf = (uintptr_t)(got + 2), .len = 1}};
  EXPECT(ioctl(fd, SPI_IOC_MESSAGE(3), transfers) == 4 && memcmp(got, "\xfe\xfd\xff", 4) == 0);
}

static void check_gpio(int chip) {
  struct gpiochip_info info;
  EXPECT(ioctl(chip, GPIO_GET_CHIPINFO_IOCTL, &info) == 0 && info.lines == 54);
  struct gpio_v2_line_request request = {.offsets = {17}, .num_lines = 1};
  EXPECT(ioctl(chip, GPIO_V2_GET_LINE_IOCTL, &request) == 0);
  struct gpio_v2_line_values values = {.bits = 1, .mask = 1};
  struct pollfd polled = {request.fd, POLLIN, 0};
  EXPECT(poll(&polled, 1, 0) == 0 &&
         ioctl(request.fd, GPIO_V2_LINE_SET_VALUES_IOCTL, &values) == 0);
  values.bits = 0;
  EXPECT(ioctl(request.fd, GPIO_V2_LINE_GET_VALUES_IOCTL, &values) == 0 && values.bits == 1);
  struct gpio_v2_line_event event;
  EXPECT(poll(&polled, 1, -1) == 1 && read(request.fd, &event, sizeof event) == sizeof event);
  EXPECT(event.offset == 17 && event.id == GPIO_V2_LINE_EVENT_RISING_EDGE);
  EXPECT(close(request.fd) == 0);

  struct gpiohandle_request handle = {.lineoffsets = {17}, .lines = 1};
  struct gpiohandle_data data = {0};
  EXPECT(ioctl(chip, GPIO_GET_LINEHANDLE_IOCTL, &handle) == 0);
  EXPECT(ioctl(handle.fd, GPIOHANDLE_GET_LINE_VALUES_IOCTL, &data) == 0 && data.values[0] == 1);
  struct gpioevent_request watch = {.lineoffset = 17};
  struct gpioevent_data edge;
  EXPECT(ioctl(chip, GPIO_GET_LINEEVENT_IOCTL, &watch) == 0);
  EXPECT(read(watch.fd, &edge, sizeof edge) == sizeof edge && edge.timestamp == 1ull << 40);
}

static void check_uart(int fd) {
  int lines = TIOCM_DTR | TIOCM_RTS;
  EXPECT(ioctl(fd, TIOCMSET, &lines) == 0 && ioctl(fd, TIOCMBIC, &(int){TIOCM_RTS}) == 0);
  EXPECT(ioctl(fd, TIOCMGET, &lines) == 0 && lines == TIOCM_DTR);
  EXPECT(ioctl(fd, TIOCMIWAIT, TIOCM_CD) == 0);
  struct serial_struct port;
  EXPECT(ioctl(fd, TIOCGSERIAL, &port) == 0 && port.baud_base == 115200);
  port.flags |= ASYNC_LOW_LATENCY;
  EXPECT(ioctl(fd, TIOCSSERIAL, &port) == 0 && ioctl(fd, TIOCGSERIAL, &port) == 0);
  EXPECT(port.flags == ASYNC_LOW_LATENCY);
#ifdef __wasm__
  port.irq = 3;
  EXPECT_ERROR(ioctl(fd, TIOCSSERIAL, &port), EPERM);
#endif
}

/// None of these may reach the kernel, which would report it.
static void check_refusals(int i2c, int spi, int chip) {
  void* const outside = (void*)(__UINTPTR_MAX__ - 15);
  struct i2c_msg message = {0x48, I2C_M_RD, 32, outside};
  EXPECT_ERROR(ioctl(i2c, I2C_RDWR, &(struct i2c_rdwr_ioctl_data){&message, 1}), EFAULT);
  EXPECT_ERROR(ioctl(i2c, I2C_RDWR, &(struct i2c_rdwr_ioctl_data){outside, 2}), EFAULT);
  EXPECT_ERROR(smbus(i2c, I2C_SMBUS_READ, 0, I2C_SMBUS_BYTE_DATA, outside), EFAULT);
  struct spi_ioc_transfer transfer = {.tx_buf = (uintptr_t)&message, .len = UINT32_MAX};
  EXPECT_ERROR(ioctl(spi, SPI_IOC_MESSAGE(1), &transfer), EFAULT);
  EXPECT_ERROR(ioctl(chip, GPIO_V2_GET_LINE_IOCTL, outside), EFAULT);
  EXPECT_ERROR(ioctl(i2c, SPI_IOC_MESSAGE(1), &transfer), ENOTTY);
  EXPECT_ERROR(ioctl(spi, I2C_SLAVE, 0x48), ENOTTY);
  EXPECT_ERROR(ioctl(chip, I2C_SLAVE, 0x48), ENOTTY);
  EXPECT_ERROR(ioctl(chip, _IOR(0xb4, 0x7f, int), &transfer), ENOTTY);
  EXPECT_ERROR(ioctl(STDOUT_FILENO, GPIO_GET_CHIPINFO_IOCTL, &transfer), ENOTTY);
}

int main(int argc, char** argv) {
  folder = argv[1];
  const int i2c = open_device("i2c-1", O_RDWR);
  const int spi = open_device("spidev0.0", O_RDWR);
  const int chip = open_device("gpiochip0", O_RDONLY);
  if (argc > 2) {
    struct gpio_v2_line_request request = {.num_lines = 1};
    EXPECT_ERROR(ioctl(chip, GPIO_V2_GET_LINE_IOCTL, &request), EACCES);
    return puts("refused") < 0;
  }
  check_i2c(i2c);
  check_spi(spi);
  check_gpio(chip);
  check_uart(open_device("ttyS0", O_RDWR));
#ifdef __wasm__
  check_refusals(i2c, spi, chip);
#endif
  puts("done");
}
