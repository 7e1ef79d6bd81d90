ferry_test(end_to_end_test LABEL end_to_end
  SOURCES failure_test.cpp harness.cpp opencl_test.cpp load_test.cpp programs_test.cpp property_test.cpp
          relay.cpp server_test.cpp
  LIBRARIES ferry_api)
target_compile_definitions(end_to_end_test PRIVATE
  FERRY_TEST_STATE="${PROJECT_BINARY_DIR}/tests/server-state")
add_dependencies(end_to_end_test ferry ferry-cc ferry-serve)
