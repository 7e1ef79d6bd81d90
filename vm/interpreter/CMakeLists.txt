set(catalogs fused_handlers.cpp scalar_handlers.cpp vector_handlers.cpp)
set(run_once catalog.cpp disassembly.cpp encoding.cpp fusion.cpp instance.cpp lowering.cpp
             selection.cpp table.cpp)
add_library(ferry_interpreter STATIC
  ${catalogs} ${run_once} bulk.cpp execution.cpp memory.cpp thread.cpp)
target_link_libraries(ferry_interpreter PUBLIC ferry_module)

# Each function is compiled once, so the compiler's size matters more than its speed.
set_source_files_properties(${run_once} PROPERTIES COMPILE_OPTIONS ${FERRY_SMALL})

# A handler is a few instructions long. Nothing unwinds through it, and it keeps no frame to guard.
set(catalog_options -O2 -fno-math-errno -fno-stack-protector -fomit-frame-pointer -fno-exceptions
                    -fno-unwind-tables)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND catalog_options -fconstexpr-steps=100000000)
  if(FERRY_SANITIZE MATCHES address)
    # The handlers' calling convention leaves no register for the frames that ASan would give them.
    list(APPEND catalog_options -mllvm=-asan-stack=0)
  endif()
else()
  list(APPEND catalog_options -fconstexpr-ops-limit=1000000000)
endif()
set_source_files_properties(${catalogs} PROPERTIES COMPILE_OPTIONS "${catalog_options}")
