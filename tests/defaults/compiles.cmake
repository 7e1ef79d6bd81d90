ferry_test(compiles_test LABEL end_to_end
  SOURCES compiles_test.cpp ${PROJECT_SOURCE_DIR}/tests/hosting/host.cpp
  LIBRARIES ferry_test_harness)

ferry_test(compile_queue_test SOURCES compile_queue_test.cpp
  LIBRARIES ferry_cache_folder ferry_compile_queue)
