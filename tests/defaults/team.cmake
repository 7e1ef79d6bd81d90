ferry_test(same_result_test LABEL end_to_end
  SOURCES null_pointer_test.cpp signalling_nan_test.cpp team_test.cpp
  LIBRARIES ferry_test_harness ferry_native_instance)
