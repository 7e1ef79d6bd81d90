add_executable(ferry-watch-writes watch_writes.cpp)
target_link_libraries(ferry-watch-writes PRIVATE ferry_wasi ferry_interpreter)
set_target_properties(ferry-watch-writes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
