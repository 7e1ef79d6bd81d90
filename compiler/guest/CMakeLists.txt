# The headers and libraries that `ferry cc` gives to programs, under lib/ferry/guest. The third-party
# part comes from ../sysroot. docs/compiling.md describes the layout.
find_program(FERRY_PYTHON python3 REQUIRED)
set(guest ${FERRY_PRIVATE_DIR}/guest)
set(recipes ${CMAKE_CURRENT_SOURCE_DIR}/../sysroot)
set(built ${CMAKE_CURRENT_BINARY_DIR})
set(third_party ${built}/third_party)
set(musl ${third_party}/wasi-libc/libc-top-half/musl)

file(GLOB recipe_files ${recipes}/*.py)
list(FILTER recipe_files EXCLUDE REGEX "/merge.py$")
add_custom_command(OUTPUT sysroot.stamp DEPENDS ${recipe_files}
  COMMAND ${FERRY_PYTHON} -B ${recipes}/build.py ${FERRY_CLANG} ${FERRY_LLVM_AR} ${third_party}
          ${guest}/sysroot
  COMMAND ${CMAKE_COMMAND} -E touch sysroot.stamp
  COMMENT "Making the C and C++ libraries for WebAssembly" USES_TERMINAL)

# A folder's musl.txt names sources and headers of musl that wasi-libc leaves out.
file(GLOB_RECURSE musl_lists CONFIGURE_DEPENDS musl.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${musl_lists})
foreach(list IN LISTS musl_lists)
  file(STRINGS ${list} lines REGEX "^[^#]")
  list(APPEND musl_files ${lines})
endforeach()
list(REMOVE_DUPLICATES musl_files)

macro(guest_header name source)
  add_custom_command(OUTPUT ${guest}/include/${name} DEPENDS ${ARGN}
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${guest}/include/${name} COMMENT "Copying ${name}")
  list(APPEND headers ${guest}/include/${name})
endmacro()

set(overlay ${CMAKE_CURRENT_SOURCE_DIR}/include)
file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${overlay} ${overlay}/*)
foreach(name IN LISTS names)
  guest_header(${name} ${overlay}/${name} ${overlay}/${name})
endforeach()
foreach(file IN LISTS musl_files)
  if(file MATCHES "^(include|arch/[^/]*)/(.*)")
    guest_header(${CMAKE_MATCH_2} ${musl}/${file} sysroot.stamp)
  endif()
endforeach()
include(hardware/KernelHeaders.cmake)
# A header that is gone would hide wasi-libc's, and one that is new may concern any source.
file(GLOB_RECURSE stale ${guest}/include/*)
list(REMOVE_ITEM stale ${headers})
file(REMOVE ${guest}/include/none ${stale})
file(CONFIGURE OUTPUT headers.txt CONTENT "${headers}")
add_custom_target(ferry_guest_headers DEPENDS sysroot.stamp ${headers})

set(common_flags --target=wasm32-wasip1 -O2 -ffp-contract=off -nostdlibinc -fwasm-exceptions
    -mllvm -wasm-use-legacy-eh=false)
set(own_flags -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR})
set(header_flags -isystem ${guest}/include -idirafter ${guest}/sysroot/include
    -idirafter ${musl}/src/internal -idirafter ${musl}/arch/wasm32 -idirafter ${musl}/arch/generic
    -idirafter ${third_party}/wasi-libc/libc-bottom-half/cloudlibc/src
    -idirafter ${third_party}/wasi-libc)
set(c_flags ${own_flags} -D_GNU_SOURCE -mllvm -wasm-enable-sjlj)
set(cpp_flags ${own_flags} -std=c++20 -isystem ${guest}/sysroot/include-c++)
set(musl_flags -w -I${musl}/src/include -I${musl}/src/internal)
set(s_flags -matomics -Qunused-arguments)
set(serial_flags -DFERRY_THREADS=0)
set(threads_flags -DFERRY_THREADS=1 -pthread -ftls-model=local-exec)
# For scripts/lint.
foreach(language c cpp)
  string(JOIN "\n" flags ${common_flags} ${${language}_flags} ${header_flags})
  file(CONFIGURE OUTPUT ${language}_flags.txt CONTENT "${flags}\n")
endforeach()

# Compiles a source, and appends its object to the list `objects`.
function(guest_object objects variant name source language)
  string(REPLACE / - name ${name})
  set(object ${built}/${variant}/${name}.o)
  file(MAKE_DIRECTORY ${built}/${variant})
  if(NOT language STREQUAL "s")
    set(depfile DEPFILE ${object}.d)
  endif()
  if(NOT language STREQUAL "musl")
    set(tracked ${source})
  endif()
  add_custom_command(OUTPUT ${object} ${depfile}
    DEPENDS ${tracked} sysroot.stamp ${built}/headers.txt
    COMMAND ${FERRY_CLANG} ${common_flags} ${${variant}_flags} ${${language}_flags} ${header_flags}
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -MD -MF ${object}.d -c ${source} -o ${object}
    COMMENT "Compiling ${name} for ${variant} guests")
  set(${objects} ${${objects}} ${object} PARENT_SCOPE)
endfunction()

macro(guest_library name objects)
  set(archives ${ARGN})
  list(TRANSFORM archives PREPEND ${third_party}/)
  add_custom_command(OUTPUT ${guest}/${name} DEPENDS ${${objects}} ${recipes}/merge.py sysroot.stamp
    COMMAND ${FERRY_PYTHON} -B ${recipes}/merge.py ${FERRY_LLVM_AR} ${guest}/${name} ${${objects}}
            ${archives}
    COMMENT "Making the guests' ${name}")
  list(APPEND products ${guest}/${name})
endmacro()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c *.s *.cpp)
foreach(variant serial threads)
  foreach(source IN LISTS sources)
    if(source MATCHES "^(cxx|start)/" OR
       (source MATCHES "\\.(serial|threads)\\." AND NOT CMAKE_MATCH_1 STREQUAL variant))
      continue()
    endif()
    string(REGEX MATCH "^(no_team|private)/" library ${source})
    string(REGEX MATCH "[a-z]*$" language ${source})
    guest_object(${variant}/${library}objects ${variant} ${source}
                 ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${language})
  endforeach()
  foreach(file IN LISTS musl_files)
    if(file MATCHES "^src/")
      guest_object(${variant}/objects ${variant} ${file} ${musl}/${file} musl)
    endif()
  endforeach()
  guest_library(${variant}/libc.a ${variant}/objects common.a ${variant}.a)
  guest_library(${variant}/libc-printscan-long-double.a nothing long-double-${variant}.a)
  guest_library(${variant}/libferry-no-team.a ${variant}/no_team/objects)
  guest_library(${variant}/libferry-private.a ${variant}/private/objects)
endforeach()

foreach(source IN LISTS sources)
  if(source MATCHES "^cxx/")
    guest_object(cxx_objects threads ${source} ${CMAKE_CURRENT_SOURCE_DIR}/${source} cpp)
  elseif(source MATCHES "^start/(.*)\\.c$")
    set(start ${guest}/lib/${CMAKE_MATCH_1}.o)
    unset(compiled)
    guest_object(compiled serial ${source} ${CMAKE_CURRENT_SOURCE_DIR}/${source} c)
    add_custom_command(OUTPUT ${start} DEPENDS ${compiled}
                       COMMAND ${CMAKE_COMMAND} -E copy ${compiled} ${start})
    list(APPEND products ${start})
  endif()
endforeach()
guest_library(lib/libc++.a cxx_objects libc++.a)

# Build systems ask for these, whose functions are all in the two libraries.
foreach(name anl c++abi crypt dl m pthread resolv rt setjmp unwind util xnet wasi-emulated-getpid
        wasi-emulated-mman wasi-emulated-process-clocks wasi-emulated-signal)
  file(CONFIGURE OUTPUT ${guest}/lib/lib${name}.a CONTENT "!<arch>\n")
endforeach()

add_custom_target(ferry_guest DEPENDS ${products})
add_dependencies(ferry_guest ferry_guest_headers)
