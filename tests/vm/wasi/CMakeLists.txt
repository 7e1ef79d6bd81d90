ferry_test(wasi_test SOURCES files_test.cpp process_test.cpp wasi_guest.cpp LIBRARIES ferry_api)
