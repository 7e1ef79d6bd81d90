ferry_test(sandbox_test SOURCES sandbox_test.cpp LIBRARIES ferry_sandbox)
# That check makes a pipe, which a confined process cannot.
target_compile_options(sandbox_test PRIVATE -fno-sanitize=vptr)
