# Makes a CMake project build WebAssembly modules with `ferry cc`:
#
#     cmake -B build-wasm --toolchain /usr/share/ferry/toolchain.cmake
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/cmake")  # For Platform/Ferry.cmake.
set(CMAKE_SYSTEM_NAME Ferry)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(WASI TRUE)

get_filename_component(ferry_bin "${CMAKE_CURRENT_LIST_DIR}/../../bin" ABSOLUTE)
foreach(ferry_language C CXX)
  set(CMAKE_${ferry_language}_COMPILER "${ferry_bin}/ferry-cc")
  set(CMAKE_EXECUTABLE_SUFFIX_${ferry_language} .wasm)
endforeach()
# GNU ar writes no index of WebAssembly objects.
find_program(CMAKE_AR llvm-ar-22 REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib-22 REQUIRED)
# For ctest, try_run, and programs that the build itself runs.
set(CMAKE_CROSSCOMPILING_EMULATOR "${ferry_bin}/ferry" run --dir . --dir "${CMAKE_SOURCE_DIR}"
                                  --dir "${CMAKE_BINARY_DIR}")

# The host's libraries and headers are of no use. Name a prefix of your own in CMAKE_FIND_ROOT_PATH.
get_filename_component(ferry_guest "${ferry_bin}/../lib/ferry/guest" ABSOLUTE)
list(APPEND CMAKE_FIND_ROOT_PATH "${ferry_guest}")
list(APPEND CMAKE_INCLUDE_PATH "${ferry_guest}/include" "${ferry_guest}/sysroot/include")
list(APPEND CMAKE_LIBRARY_PATH "${ferry_guest}/lib")
list(APPEND CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
