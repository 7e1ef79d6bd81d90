add_library(ferry_test_support STATIC fake_clock.cpp tools.cpp)
target_link_libraries(ferry_test_support PUBLIC ferry_base)
target_compile_definitions(ferry_test_support PRIVATE FERRY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

ferry_library(ferry_native_code native_code.cpp USES ferry_test_support ferry_tier ferry_unit_writer)
