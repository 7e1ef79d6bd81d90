// The requests of i2c-dev and spidev, whose arguments hold pointers.
#include <linux/i2c-dev.h>
#include <linux/i2c.h>
#include <linux/spi/spidev.h>
#include <sys/ioctl.h>

#include "vm/wasi/hardware/ioctl.hpp"

namespace ferry::wasi {
namespace {

// The kernel's records, with the guest's pointers. compiler/guest/hardware/layouts.c checks them.

struct GuestI2cMessage {
  uint16_t address;
  uint16_t flags;
  uint16_t size;
  Address bytes;
};

struct GuestI2cTransfer {
  Address messages;
  uint32_t count;
};

struct GuestSmbusTransfer {
  uint8_t direction;
  uint8_t command;
  uint32_t kind;
  Address data;
};

static_assert(sizeof(GuestI2cMessage) == 12 && sizeof(GuestSmbusTransfer) == 12);
static_assert(sizeof(i2c_smbus_data) == 34 && sizeof(spi_ioc_transfer) == 32);

/// Where the kernel finds the guest's buffer. One that it fills has passed the write barrier.
uint8_t* bus_buffer(Call& call, Address address, uint32_t size, bool is_filled) {
  if (size == 0) return nullptr;
  return is_filled ? call.output(address, size).data()
                   : const_cast<uint8_t*>(call.input(address, size).data());
}

int transfer_i2c(const Ioctl& ioctl) {
  const auto transfer = ioctl.call.load<GuestI2cTransfer>(ioctl.argument);
  require(transfer.messages != 0 && transfer.count <= I2C_RDWR_IOCTL_MAX_MSGS, EINVAL);
  i2c_msg messages[I2C_RDWR_IOCTL_MAX_MSGS] = {};
  for (uint32_t i = 0; i < transfer.count; ++i) {
    const auto message =
        ioctl.call.load<GuestI2cMessage>(transfer.messages + i * uint32_t{sizeof(GuestI2cMessage)});
    messages[i] = {message.address, message.flags, message.size,
                   bus_buffer(ioctl.call, message.bytes, message.size, message.flags & I2C_M_RD)};
  }
  const i2c_rdwr_ioctl_data host = {messages, transfer.count};
  return ioctl.send(&host);
}

/// How much of i2c_smbus_data the kernel touches. A program may pass no more than that.
uint32_t smbus_data_size(const GuestSmbusTransfer& transfer) {
  switch (transfer.kind) {
    case I2C_SMBUS_QUICK:
      return 0;
    case I2C_SMBUS_BYTE:
      return transfer.direction == I2C_SMBUS_WRITE ? 0 : 1;
    case I2C_SMBUS_BYTE_DATA:
      return 1;
    case I2C_SMBUS_WORD_DATA:
    case I2C_SMBUS_PROC_CALL:
      return 2;
    default:
      require(transfer.kind <= I2C_SMBUS_I2C_BLOCK_DATA, EINVAL);
      return sizeof(i2c_smbus_data);
  }
}

int transfer_smbus(const Ioctl& ioctl) {
  const auto transfer = ioctl.call.load<GuestSmbusTransfer>(ioctl.argument);
  const uint32_t size = smbus_data_size(transfer);
  require(size == 0 || transfer.data != 0, EINVAL);
  const bool is_filled = transfer.direction == I2C_SMBUS_READ ||
                         transfer.kind == I2C_SMBUS_PROC_CALL ||
                         transfer.kind == I2C_SMBUS_BLOCK_PROC_CALL;
  i2c_smbus_data data = {.block = {}};
  if (size != 0) std::memcpy(&data, bus_buffer(ioctl.call, transfer.data, size, is_filled), size);
  const i2c_smbus_ioctl_data host = {transfer.direction, transfer.command, transfer.kind, &data};
  const int result = ioctl.send(&host);
  if (is_filled) ioctl.call.store_bytes(transfer.data, &data, size);
  return result;
}

int transfer_spi(const Ioctl& ioctl) {
  const uint32_t size = _IOC_SIZE(ioctl.request);
  require(size % sizeof(spi_ioc_transfer) == 0, EINVAL);
  auto transfers =
      ioctl.call.load_array<spi_ioc_transfer>(ioctl.argument, size / sizeof(spi_ioc_transfer));
  for (spi_ioc_transfer& transfer : transfers) {
    // Like a 32-bit kernel, this ignores the upper half of an address.
    const auto translate = [&](uint64_t address, bool is_filled) -> uint64_t {
      if (address == 0) return 0;
      return reinterpret_cast<uintptr_t>(
          bus_buffer(ioctl.call, static_cast<Address>(address), transfer.len, is_filled));
    };
    transfer.tx_buf = translate(transfer.tx_buf, false);
    transfer.rx_buf = translate(transfer.rx_buf, true);
  }
  return ioctl.send(transfers.data());
}

}  // namespace

int control_i2c(const Ioctl& ioctl) {
  switch (ioctl.request) {
    case I2C_SLAVE:
    case I2C_SLAVE_FORCE:
    case I2C_TENBIT:
    case I2C_PEC:
    case I2C_RETRIES:
    case I2C_TIMEOUT:
      return ioctl.pass_number();
    case I2C_FUNCS: {
      unsigned long functions = 0;  // NOLINT(misc-const-correctness): the kernel fills it.
      const int result = ioctl.send(&functions);
      ioctl.call.store(ioctl.argument, static_cast<uint32_t>(functions));
      return result;
    }
    case I2C_RDWR:
      return transfer_i2c(ioctl);
    case I2C_SMBUS:
      return transfer_smbus(ioctl);
    default:
      throw Failure{ENOTTY};
  }
}

int control_spi(const Ioctl& ioctl) {
  switch (ioctl.request) {
    case SPI_IOC_RD_MODE:
    case SPI_IOC_WR_MODE:
    case SPI_IOC_RD_MODE32:
    case SPI_IOC_WR_MODE32:
    case SPI_IOC_RD_LSB_FIRST:
    case SPI_IOC_WR_LSB_FIRST:
    case SPI_IOC_RD_BITS_PER_WORD:
    case SPI_IOC_WR_BITS_PER_WORD:
    case SPI_IOC_RD_MAX_SPEED_HZ:
    case SPI_IOC_WR_MAX_SPEED_HZ:
      return ioctl.pass_data();
    default:
      // SPI_IOC_MESSAGE(n), whatever n.
      require((ioctl.request & ~IOCSIZE_MASK) == _IOC(_IOC_WRITE, SPI_IOC_MAGIC, 0, 0), ENOTTY);
      return transfer_spi(ioctl);
  }
}

uint32_t transfer_on_bus(Call& call, const OpenFile& bus, const Buffers& buffers,
                         Direction direction) {
  const std::vector<iovec> pieces = buffers.next();
  const int fd = bus.descriptor.get();
  const bool reads = direction == Direction::into_guest;
  return static_cast<uint32_t>(checked(call.unlocked([&] {
    char nothing = 0;
    if (pieces.empty()) return reads ? ::read(fd, &nothing, 0) : ::write(fd, &nothing, 0);
    return (reads ? ::readv : ::writev)(fd, pieces.data(), count_of(pieces));
  })));
}

}  // namespace ferry::wasi
