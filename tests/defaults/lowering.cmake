ferry_test(lowering_test LABEL end_to_end SOURCES lowering_test.cpp random_loops.cpp
           LIBRARIES ferry_test_harness)
