ferry_test(openmp_test SOURCES task_test.cpp team_test.cpp LIBRARIES ferry_openmp)
