ferry_test(support_test SOURCES file_test.cpp)
