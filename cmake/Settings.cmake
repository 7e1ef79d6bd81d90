# Language, warnings and output folders shared by every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Most of the time that a source takes goes on its headers and their templates, so a target's
# sources are compiled together. A name in an unnamed namespace must be unique within its target.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 18)

# The build tree has the shape of an installation: commands in bin/, what only they start or read
# in lib/ferry/, and what users read in share/ferry/.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(FERRY_PRIVATE_DIR ${PROJECT_BINARY_DIR}/lib/ferry)
file(MAKE_DIRECTORY ${FERRY_PRIVATE_DIR})

# A fused multiply-add would round differently on the device and on the server. Warnings stop those
# who work on Ferry, but not those who only install it, perhaps with a newer compiler.
add_compile_options(-ffp-contract=off -ffunction-sections -fdata-sections
                    -Wall -Wextra -Wshadow $<$<BOOL:${FERRY_TESTS}>:-Werror>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,pack-relative-relocs)
if(FERRY_SANITIZE)
  add_compile_options(-fsanitize=${FERRY_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${FERRY_SANITIZE})
endif()
# Files may be larger than 2 GiB on 32-bit devices too, and their inode numbers wider than 32 bits.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
# ccache reuses an object only if the precompiled header behind it has the same bytes as before.
find_program(FERRY_CCACHE ccache)
if(FERRY_CCACHE AND PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros
      ${FERRY_CCACHE})
  string(APPEND CMAKE_CXX_FLAGS " -Xclang -fno-pch-timestamp")
endif()
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# For device code that runs once or waits on the kernel, where size matters and speed does not.
set(FERRY_SMALL $<$<CONFIG:Release>:$<IF:$<CXX_COMPILER_ID:Clang>,-Oz,-Os>>)
