// For LD_PRELOAD: a stand-in for the kernel's drivers. Ordinary files named i2c-1, spidev0.0,
// gpiochip0 and ttyS0 pass for those devices. A request that they do not know is reported.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/gpio.h>
#include <linux/i2c-dev.h>
#include <linux/i2c.h>
#include <linux/serial.h>
#include <linux/spi/spidev.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { i2c = 89, spi = 153, gpio = 254, uart = 4, unknown_request = -1000 };

/// The write end of the pipe that stands for the lines of each descriptor.
static int line_events[1024];

/// The major number of the device that `fd` stands for, or zero.
static unsigned device_of(int fd) {
  if (fd >= 0 && fd < 1024 && line_events[fd] != 0) return gpio;
  char link[32];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) < 0 || path[0] != '/') return 0;
  const char* name = strrchr(path, '/') + 1;
  if (strcmp(name, "i2c-1") == 0) return i2c;
  if (strcmp(name, "spidev0.0") == 0) return spi;
  if (strcmp(name, "gpiochip0") == 0) return gpio;
  return strcmp(name, "ttyS0") == 0 ? uart : 0;
}

int fstat(int fd, struct stat* status) {
  if (fstatat(fd, "", status, AT_EMPTY_PATH) != 0) return -1;
  if (S_ISREG(status->st_mode) && device_of(fd) != 0) {
    status->st_mode = S_IFCHR | 0600;
    status->st_rdev = makedev(device_of(fd), 0);
  }
  return 0;
}

int isatty(int fd) {
  char settings[64];
  return device_of(fd) == uart || syscall(SYS_ioctl, fd, TCGETS, settings) == 0;
}

/// A chip at 0x48 with 256 registers. A write's first byte selects one.
static int control_i2c(unsigned request, void* argument) {
  static uint8_t registers[512];
  static uint8_t selected;
  static uintptr_t address;
  if (request == I2C_SLAVE) return address = (uintptr_t)argument, 0;
  if (request == I2C_FUNCS) return *(unsigned long*)argument = I2C_FUNC_I2C, 0;
  if (request == I2C_RDWR) {
    const struct i2c_rdwr_ioctl_data* transfer = argument;
    if (transfer->nmsgs > I2C_RDWR_IOCTL_MAX_MSGS) return -EINVAL;
    for (const struct i2c_msg* next = transfer->msgs; next < transfer->msgs + transfer->nmsgs;
         ++next) {
      if (next->addr != 0x48) return -ENXIO;
      if (next->flags & I2C_M_RD) {
        memcpy(next->buf, registers + selected, next->len);
      } else {
        selected = next->buf[0];
        memcpy(registers + selected, next->buf + 1, next->len - 1U);
      }
    }
    return (int)transfer->nmsgs;
  }
  if (request != I2C_SMBUS) return unknown_request;
  const struct i2c_smbus_ioctl_data* transfer = argument;
  if (address != 0x48) return -ENXIO;
  if (transfer->size == I2C_SMBUS_QUICK) return 0;
  const int is_block = transfer->size == I2C_SMBUS_I2C_BLOCK_DATA;
  const size_t size = is_block ? transfer->data->block[0] : transfer->size - I2C_SMBUS_BYTE;
  uint8_t* bytes = transfer->data->block + is_block;
  if (transfer->read_write == I2C_SMBUS_READ) {
    memcpy(bytes, registers + transfer->command, size);
  } else {
    memcpy(registers + transfer->command, bytes, size);
  }
  return 0;
}

/// A chip that answers each byte with its complement.
static int control_spi(unsigned request, void* argument) {
  static uint32_t settings[6];
  if (_IOC_TYPE(request) != SPI_IOC_MAGIC || _IOC_NR(request) > 5) return unknown_request;
  if (_IOC_NR(request) != 0) {
    void* setting = &settings[_IOC_NR(request)];
    const int reads = _IOC_DIR(request) == _IOC_READ;
    memcpy(reads ? argument : setting, reads ? setting : argument, _IOC_SIZE(request));
    return 0;
  }
  int total = 0;
  const struct spi_ioc_transfer* next = argument;
  for (size_t left = _IOC_SIZE(request) / sizeof *next; left > 0; --left, ++next) {
    // NOLINTBEGIN(performance-no-int-to-ptr): spidev passes its addresses as numbers.
    const uint8_t* sent = (uint8_t*)(uintptr_t)next->tx_buf;
    uint8_t* received = (uint8_t*)(uintptr_t)next->rx_buf;
    // NOLINTEND(performance-no-int-to-ptr)
    for (size_t i = 0; received && i < next->len; ++i) received[i] = (uint8_t)~(sent ? sent[i] : 0);
    total += (int)next->len;
  }
  return total;
}

static int open_lines(int* fd) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return -errno;
  line_events[ends[0]] = ends[1];
  *fd = ends[0];
  return 0;
}

static int report_event(int fd, const void* event, size_t size) {
  return write(line_events[fd], event, size) < 0 ? -errno : 0;
}

/// One line, which reports an edge when it is set.
static int control_gpio(int fd, unsigned request, void* argument) {
  static struct gpio_v2_line_event event = {.id = GPIO_V2_LINE_EVENT_RISING_EDGE};
  static const struct gpioevent_data old_event = {1ULL << 40, GPIOEVENT_EVENT_RISING_EDGE};
  static uint8_t level;
  struct gpio_v2_line_request* lines = argument;
  struct gpio_v2_line_values* values = argument;
  struct gpioevent_request* watch = argument;
  switch (request) {
    case GPIO_GET_CHIPINFO_IOCTL:
      *(struct gpiochip_info*)argument = (struct gpiochip_info){"gpiochip0", "mock", 54};
      return 0;
    case GPIO_V2_GET_LINE_IOCTL:
      event.offset = lines->offsets[0];
      return open_lines(&lines->fd);
    case GPIO_V2_LINE_SET_VALUES_IOCTL:
      level = values->bits & 1;
      return report_event(fd, &event, sizeof event);
    case GPIO_V2_LINE_GET_VALUES_IOCTL:
      return values->bits = level, 0;
    case GPIO_GET_LINEHANDLE_IOCTL:
      return open_lines(&((struct gpiohandle_request*)argument)->fd);
    case GPIOHANDLE_GET_LINE_VALUES_IOCTL:
      return ((struct gpiohandle_data*)argument)->values[0] = level, 0;
    case GPIO_GET_LINEEVENT_IOCTL:
      return open_lines(&watch->fd) ? -errno
                                    : report_event(watch->fd, &old_event, sizeof old_event);
    default:
      return unknown_request;
  }
}

/// What a pseudo-terminal lacks.
static int control_uart(unsigned request, void* argument) {
  static int lines;
  static struct serial_struct port = {.baud_base = 115200, .iomap_base = 0x3f8};
  static struct serial_icounter_struct counts;
  switch (request) {
    case TIOCMSET:
      return lines = *(int*)argument, 0;
    case TIOCMBIC:
      return lines &= ~*(int*)argument, 0;
    case TIOCMGET:
      return *(int*)argument = lines, 0;
    case TIOCMIWAIT:
      return 0;
    case TIOCGICOUNT:
      counts.dcd = ++counts.rx / 3;
      return *(struct serial_icounter_struct*)argument = counts, 0;
    case TIOCGSERIAL:
      return *(struct serial_struct*)argument = port, 0;
    case TIOCSSERIAL:
      port = *(struct serial_struct*)argument;
      return port.iomap_base == 0x3f8 ? 0 : -EPERM;
    default:
      return unknown_request;
  }
}

int ioctl(int fd, unsigned long wide_request, ...) {
  va_list list;
  va_start(list, wide_request);
  void* argument = va_arg(list, void*);
  va_end(list);
  const unsigned request = (unsigned)wide_request;
  const unsigned device = device_of(fd);
  if (device == 0 || request == FIONREAD) return (int)syscall(SYS_ioctl, fd, request, argument);
  const int result = device == i2c    ? control_i2c(request, argument)
                     : device == spi  ? control_spi(request, argument)
                     : device == gpio ? control_gpio(fd, request, argument)
                                      : control_uart(request, argument);
  if (result >= 0) return result;
  if (result == unknown_request) dprintf(STDERR_FILENO, "kernel: unknown request %x\n", request);
  errno = result == unknown_request ? ENOTTY : -result;
  return -1;
}
