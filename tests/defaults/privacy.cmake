ferry_test(privacy_test LABEL end_to_end SOURCES privacy_test.cpp LIBRARIES ferry_test_harness)
