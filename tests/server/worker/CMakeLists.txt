ferry_test(mirror_test SOURCES mirror_test.cpp LIBRARIES ferry_mirror)
