set(handlers execution.cpp fused_handlers.cpp scalar_handlers.cpp vector_handlers.cpp)
add_library(ferry_interpreter STATIC ${handlers}
  bulk.cpp catalog.cpp disassembly.cpp encoding.cpp instance.cpp lowering.cpp memory.cpp
  selection.cpp table.cpp thread.cpp)
target_link_libraries(ferry_interpreter PUBLIC ferry_module)

# A handler is a few instructions long. Nothing unwinds through it, and it keeps no frame to guard.
set(handler_options -O2 -fno-math-errno -fno-stack-protector -fno-asynchronous-unwind-tables
                    -fno-unwind-tables -fomit-frame-pointer)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND handler_options -fconstexpr-steps=100000000)
else()
  list(APPEND handler_options -fconstexpr-ops-limit=1000000000)
endif()
set_source_files_properties(${handlers} PROPERTIES COMPILE_OPTIONS "${handler_options}")
