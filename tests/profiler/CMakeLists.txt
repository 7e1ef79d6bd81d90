ferry_test(profiler_test
  SOURCES bad_input_test.cpp kernels_test.cpp proof_property_test.cpp random_function.cpp
    recurrence_test.cpp
  LIBRARIES ferry_profiler ferry_runtime)

ferry_test(profile_command_test LABEL profiler
  SOURCES command_test.cpp parallel_loops_test.cpp programs_test.cpp
  LIBRARIES ferry_profiler)
add_dependencies(profile_command_test ferry ferry-cc ferry-profile)
