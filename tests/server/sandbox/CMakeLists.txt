ferry_test(sandbox_test SOURCES sandbox_test.cpp LIBRARIES ferry_sandbox)
