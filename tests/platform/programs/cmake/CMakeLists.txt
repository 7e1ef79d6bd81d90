# An ordinary CMake project, with threads, probes and a shared library.
cmake_minimum_required(VERSION 3.20)
project(probe C)

find_package(Threads REQUIRED)
include(CheckFunctionExists)
check_function_exists(strtod HAVE_STRTOD)
check_function_exists(no_such_function HAVE_NO_SUCH_FUNCTION)

# As in zlib, the two libraries have one name.
add_library(part SHARED part.c)
add_library(part_static STATIC part.c)
set_target_properties(part part_static PROPERTIES OUTPUT_NAME part VERSION 1.2 SOVERSION 1)
add_executable(app main.c)
target_link_libraries(app part Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS app part)
