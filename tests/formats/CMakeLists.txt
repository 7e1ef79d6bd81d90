ferry_test(formats_test LABEL end_to_end SOURCES outputs_test.cpp stored_test.cpp wire_test.cpp
  LIBRARIES ferry_cluster ferry_schedule ferry_test_harness)
add_dependencies(formats_test ferry-profile)
if(TARGET ferry-predict)
  add_dependencies(formats_test ferry-predict)
endif()
