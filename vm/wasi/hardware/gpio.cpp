// The requests of the GPIO character device, in both of its versions.
#include <linux/gpio.h>
#include <sys/ioctl.h>

#include <cstddef>

#include "vm/wasi/hardware/ioctl.hpp"

namespace ferry::wasi {
namespace {

// A request's number holds the size of its record, so the guest's is the same or does not pass.
// These are read from descriptors instead. compiler/guest/hardware/layouts.c has the same sizes.
static_assert(sizeof(gpioevent_data) == 16 && sizeof(gpio_v2_line_event) == 48);
static_assert(sizeof(gpioline_info_changed) == 104 && sizeof(gpio_v2_line_info_changed) == 288);

/// A chip has no fixed major number. It is known by its answer to a request that only reads.
bool is_gpio(OpenFile& file) {
  gpiochip_info chip = {};
  if (file.device != DeviceKind::gpio &&
      ::ioctl(file.descriptor.get(), GPIO_GET_CHIPINFO_IOCTL, &chip) == 0) {
    file.device = DeviceKind::gpio;
  }
  return file.device == DeviceKind::gpio;
}

/// For the requests that answer with a new descriptor, which each has as its record's last field.
int request_lines(const Ioctl& ioctl) {
  static_assert(offsetof(gpio_v2_line_request, fd) == sizeof(gpio_v2_line_request) - sizeof(int));
  static_assert(offsetof(gpiohandle_request, fd) == sizeof(gpiohandle_request) - sizeof(int));
  static_assert(offsetof(gpioevent_request, fd) == sizeof(gpioevent_request) - sizeof(int));
  alignas(8) int32_t words[sizeof(gpio_v2_line_request) / sizeof(int32_t)];
  const size_t size = _IOC_SIZE(ioctl.request);
  std::memcpy(words, ioctl.call.output(ioctl.argument, size).data(), size);
  const int result = ioctl.send(words);
  int32_t& fd = words[size / sizeof(int32_t) - 1];
  OpenFile lines{Descriptor(fd)};
  checked(::fcntl(fd, F_SETFL, O_NONBLOCK));
  lines.device = DeviceKind::gpio;
  fd = static_cast<int32_t>(ioctl.call.state().files.add(std::move(lines)));
  ioctl.call.store_bytes(ioctl.argument, words, size);
  return result;
}

}  // namespace

int control_gpio(const Ioctl& ioctl) {
  switch (ioctl.request) {
    case GPIO_GET_CHIPINFO_IOCTL:
    case GPIO_GET_LINEINFO_IOCTL:
    case GPIO_GET_LINEINFO_WATCH_IOCTL:
    case GPIO_GET_LINEINFO_UNWATCH_IOCTL:
    case GPIOHANDLE_GET_LINE_VALUES_IOCTL:
    case GPIOHANDLE_SET_LINE_VALUES_IOCTL:
    case GPIOHANDLE_SET_CONFIG_IOCTL:
    case GPIO_V2_GET_LINEINFO_IOCTL:
    case GPIO_V2_GET_LINEINFO_WATCH_IOCTL:
    case GPIO_V2_LINE_SET_CONFIG_IOCTL:
    case GPIO_V2_LINE_GET_VALUES_IOCTL:
    case GPIO_V2_LINE_SET_VALUES_IOCTL:
      require(is_gpio(ioctl.file), ENOTTY);
      return ioctl.pass_data();
    case GPIO_GET_LINEHANDLE_IOCTL:
    case GPIO_GET_LINEEVENT_IOCTL:
    case GPIO_V2_GET_LINE_IOCTL:
      require(is_gpio(ioctl.file), ENOTTY);
      return request_lines(ioctl);
    default:
      throw Failure{ENOTTY};
  }
}

}  // namespace ferry::wasi
