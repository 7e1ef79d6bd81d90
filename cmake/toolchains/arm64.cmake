# 64-bit ARM: Raspberry Pi 3, 4, 5 and Zero 2 with a 64-bit system.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triple aarch64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
