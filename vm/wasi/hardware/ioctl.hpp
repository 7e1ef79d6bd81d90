// One ioctl of a guest, on its way to the kernel.
//
// A request's number means something only to its own driver, which may take pointers from the
// argument. So a request passes only if it is known, and only to the kind of file that it is for.
#pragma once

#include <linux/ioctl.h>

#include "vm/wasi/buffers.hpp"

namespace ferry::wasi {

/// Its functions give the ioctl's result, and throw Failure.
struct Ioctl {
  /// Makes the request with an argument of the host's. The guest's other threads run meanwhile.
  int send(const void* host_argument) const;
  /// For a request whose argument is a number, or that has none.
  int pass_number() const;
  /// For one whose argument points to plain data, laid out alike for the guest and the kernel.
  /// The `direction` is _IOC_READ if the kernel fills it, _IOC_WRITE if it reads it, or both.
  int pass_data(unsigned direction, size_t size) const;
  /// The same, for a request whose number tells the direction and the size.
  int pass_data() const { return pass_data(_IOC_DIR(request), _IOC_SIZE(request)); }

  Call& call;
  OpenFile& file;
  uint32_t request;
  uint32_t argument;
};

// Each fails with ENOTTY for a request that it does not know.
int control_terminal(const Ioctl& ioctl);
int control_i2c(const Ioctl& ioctl);
int control_spi(const Ioctl& ioctl);
int control_gpio(const Ioctl& ioctl);

/// As read, by the terminal's VMIN and VTIME. Nothing if an ordinary wait for input does the same.
std::optional<uint32_t> read_terminal(Call& call, const OpenFile& terminal, Buffers& buffers);

/// As read or write on an I2C or SPI device, where each is one transfer, even of no bytes.
uint32_t transfer_on_bus(Call& call, const OpenFile& bus, const Buffers& buffers,
                         Direction direction);

}  // namespace ferry::wasi
