# What a program finds of C, C++ and POSIX.
ferry_test(platform_test LABEL end_to_end SOURCES *.cpp LIBRARIES ferry_test_harness)
