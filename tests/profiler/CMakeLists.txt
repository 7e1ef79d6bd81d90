ferry_test(profiler_test
  SOURCES proof_property_test.cpp random_function.cpp
  LIBRARIES ferry_profiler ferry_interpreter)
