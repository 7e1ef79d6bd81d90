ferry_test(api_test SOURCES c_api_test.cpp embed_test.cpp openmp_test.cpp LIBRARIES ferry_api)
