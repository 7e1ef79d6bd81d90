// Checks that the kernel's records, compiled for WebAssembly, are as vm/wasi/hardware takes them.
#include <asm/termbits.h>
#include <linux/gpio.h>
#include <linux/i2c-dev.h>
#include <linux/i2c.h>
#include <linux/serial.h>
#include <linux/spi/spidev.h>
#include <stddef.h>
#include <sys/ioctl.h>

#define SIZE(record, bytes) _Static_assert(sizeof(record) == (bytes), #record)
#define OFFSET(record, field, bytes) _Static_assert(offsetof(record, field) == (bytes), #field)

SIZE(struct termios, 36);
SIZE(struct termios2, 44);
SIZE(struct winsize, 8);
SIZE(struct serial_rs485, 32);
SIZE(struct serial_icounter_struct, 80);
SIZE(struct serial_struct, 60);
OFFSET(struct serial_struct, iomem_base, 44);

SIZE(struct i2c_msg, 12);
OFFSET(struct i2c_msg, buf, 8);
OFFSET(struct i2c_rdwr_ioctl_data, nmsgs, 4);
SIZE(struct i2c_smbus_ioctl_data, 12);
OFFSET(struct i2c_smbus_ioctl_data, data, 8);
SIZE(union i2c_smbus_data, 34);
SIZE(struct spi_ioc_transfer, 32);

SIZE(struct gpioevent_data, 16);
SIZE(struct gpio_v2_line_event, 48);
SIZE(struct gpioline_info_changed, 104);
SIZE(struct gpio_v2_line_info_changed, 288);
