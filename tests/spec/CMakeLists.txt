add_library(ferry_spec_script STATIC script.cpp)
target_link_libraries(ferry_spec_script PUBLIC ferry_wasm ferry_test_support)

ferry_test(interpreter_spec_test SOURCES interpreter_spec_test.cpp
           LIBRARIES ferry_spec_script ferry_runtime)
