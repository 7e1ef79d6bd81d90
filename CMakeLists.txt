cmake_minimum_required(VERSION 3.25)
project(Ferry VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs WebAssembly on small devices, and carries heavy calls to a server")

# A project that embeds Ferry gets only the device side, unless it asks for more.
string(COMPARE NOTEQUAL ${PROJECT_SOURCE_DIR} ${CMAKE_SOURCE_DIR} embedded)
option(FERRY_DEVICE_ONLY "Build only the device side: libferry and `ferry run`" ${embedded})
option(FERRY_TESTS "Build the tests, the benchmarks and the host examples" ${PROJECT_IS_TOP_LEVEL})
set(FERRY_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Settings.cmake)
include(cmake/Embed.cmake)
include(cmake/Protobuf.cmake)

add_subdirectory(vm)
if(NOT FERRY_DEVICE_ONLY)
  add_subdirectory(profiler)
  add_subdirectory(compiler)
  add_subdirectory(predictor)
  add_subdirectory(server)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
  include(cmake/Packages.cmake)
endif()

if(FERRY_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  if(NOT FERRY_DEVICE_ONLY)
    add_subdirectory(bench/opencl)
    add_subdirectory(bench/schedule)
  endif()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  include(cmake/Precompile.cmake)
  ferry_precompile(${PROJECT_SOURCE_DIR})
endif()
