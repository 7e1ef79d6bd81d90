add_library(ferry_test_support STATIC assemble.cpp fake_clock.cpp tools.cpp)
target_link_libraries(ferry_test_support PUBLIC ferry_base)
target_compile_definitions(ferry_test_support PRIVATE FERRY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

ferry_library(ferry_native_code native_code.cpp USES ferry_pack ferry_test_support
              ferry_tier ferry_unit_writer)

# An object, since nothing refers to it and a library's would be left out.
add_library(ferry_test_environment OBJECT test_environment.cpp)
target_compile_definitions(ferry_test_environment PRIVATE FERRY_TEST_CACHE="${test_cache}")
target_link_libraries(ferry_test_support INTERFACE $<TARGET_OBJECTS:ferry_test_environment>)
add_dependencies(ferry_test_support ferry_test_environment)
