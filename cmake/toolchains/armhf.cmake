# Debian's 32-bit ARM: ARMv7 with hardware floating point, as on a Raspberry Pi 2 or later.
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triple arm-linux-gnueabihf)
# NEON flushes denormal numbers to zero on ARMv7, and not every such processor has it.
set(CMAKE_C_FLAGS_INIT "-march=armv7-a -mfpu=vfpv3-d16")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
