add_library(ferry_wasi STATIC
  assemblyscript.cpp call.cpp confinement.cpp descriptor_calls.cpp failure.cpp file_table.cpp
  path_calls.cpp poll_calls.cpp process_calls.cpp status_calls.cpp transfer_calls.cpp wasi.cpp)
target_link_libraries(ferry_wasi PUBLIC ferry_interpreter)
target_compile_options(ferry_wasi PRIVATE ${FERRY_SMALL})
