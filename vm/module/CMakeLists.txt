add_library(ferry_module STATIC
  byte_reader.cpp c_stack.cpp decoder.cpp initial_state.cpp instruction_reader.cpp module.cpp
  names.cpp null_guard.cpp refusal.cpp types.cpp validator.cpp)
target_link_libraries(ferry_module PUBLIC ferry_support)
set_source_files_properties(c_stack.cpp decoder.cpp module.cpp names.cpp null_guard.cpp refusal.cpp
                            types.cpp PROPERTIES COMPILE_OPTIONS ${FERRY_SMALL})
