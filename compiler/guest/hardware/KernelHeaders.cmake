# The kernel's headers for hardware, from linux-libc-dev. A program gets the generic forms of
# <asm/...>, whose numbers are those of ARM and x86.
find_path(FERRY_KERNEL_HEADERS linux/gpio.h REQUIRED)
set(kernel_headers asm-generic/int-ll64.h asm-generic/termbits-common.h)
foreach(name const gpio i2c i2c-dev ioctl limits posix_types serial sockios spi/spi spi/spidev stddef
        tty_flags types version)
  list(APPEND kernel_headers linux/${name}.h)
endforeach()
foreach(name bitsperlong ioctl ioctls posix_types sockios termbits termios types)
  list(APPEND kernel_headers asm-generic/${name}.h)
  file(CONFIGURE OUTPUT asm/${name}.h CONTENT "#include <asm-generic/${name}.h>\n")
  guest_header(asm/${name}.h ${built}/asm/${name}.h ${built}/asm/${name}.h)
endforeach()
foreach(name IN LISTS kernel_headers)
  # Older kernels have some of these as parts of others.
  if(EXISTS ${FERRY_KERNEL_HEADERS}/${name})
    guest_header(${name} ${FERRY_KERNEL_HEADERS}/${name} ${FERRY_KERNEL_HEADERS}/${name})
  endif()
endforeach()
