add_library(ferry_spec_script STATIC script.cpp)
target_link_libraries(ferry_spec_script PUBLIC ferry_wasm ferry_test_support)
ferry_library(ferry_device_scripts device_scripts.cpp
  USES ferry_spec_script ferry_runtime GTest::gtest)

ferry_test(interpreter_spec_test SOURCES interpreter_spec_test.cpp LIBRARIES ferry_device_scripts)
ferry_test(tier_spec_test SOURCES tier_spec_test.cpp
           LIBRARIES ferry_device_scripts ferry_native_code LABEL compilers)
