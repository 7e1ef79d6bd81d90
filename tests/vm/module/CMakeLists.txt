ferry_test(module_test SOURCES module_test.cpp LIBRARIES ferry_module)
