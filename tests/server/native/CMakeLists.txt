add_library(ferry_native_instance STATIC native_instance.cpp)
target_link_libraries(ferry_native_instance PUBLIC ferry_native ferry_test_support)

ferry_test(native_test
           SOURCES code_cache_test.cpp differential_test.cpp runner_test.cpp spec_test.cpp
           LIBRARIES ferry_native_instance ferry_interpreter ferry_spec_script)
