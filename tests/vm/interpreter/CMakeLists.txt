ferry_test(interpreter_test
  SOURCES compiler_test.cpp interceptor_test.cpp memory_test.cpp random_code_test.cpp thread_test.cpp
  LIBRARIES ferry_interpreter)
