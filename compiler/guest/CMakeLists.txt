# The headers and libraries that `ferry cc` gives to programs, under lib/ferry/guest.
set(guest_folder ${FERRY_PRIVATE_DIR}/guest)
set(headers imports.h library_locks.h locked_functions.def pages.h private_heap.h
            stream_openers.def ${PROJECT_SOURCE_DIR}/common/wasm/openmp_queries.def)
foreach(header ferry.h fstream malloc.h mutex omp.h pthread.h setjmp.h thread)
  configure_file(include/${header} ${guest_folder}/include/${header} COPYONLY)
  list(APPEND headers include/${header})
endforeach()

function(guest_library name)
  foreach(source IN LISTS ARGN)
    add_custom_command(OUTPUT ${source}.o DEPENDS ${source} ${headers}
      COMMAND ${FERRY_CLANG} --target=wasm32-wasi -Wno-deprecated -O2 -fno-exceptions
              -nostdlibinc -cxx-isystem /usr/include/wasm32-wasi/c++/v1
              -idirafter /usr/include/wasm32-wasi
              -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR} -isystem ${guest_folder}/include
              -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${source}.o)
    list(APPEND objects ${source}.o)
  endforeach()
  set(library ${guest_folder}/lib${name}.a)
  add_custom_command(OUTPUT ${library} DEPENDS ${objects}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${library}
    COMMAND ${FERRY_LLVM_AR} rcs ${library} ${objects})
  set(libraries ${libraries} ${library} PARENT_SCOPE)
endfunction()

guest_library(ferry bulk_memory.c exceptions.cpp file_streams.cpp locks.c memalign.c settings.c
              stack_protector.c start_strings.c thread_number.c timer.c wide_atomics.c
              work_sharing.c)
guest_library(ferry-serial serial.c)
guest_library(ferry-parallel locked_libc.c thread_errno.c weak_pointers.c)
guest_library(ferry-private private_heap.c private_streams.c)
add_custom_target(ferry_guest DEPENDS ${libraries})
