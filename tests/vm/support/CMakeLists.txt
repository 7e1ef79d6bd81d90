ferry_test(support_test SOURCES file_test.cpp free_memory_test.cpp)
