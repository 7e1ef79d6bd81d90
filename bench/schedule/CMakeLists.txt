add_executable(schedule-policies policies.cpp)
target_link_libraries(schedule-policies PRIVATE ferry_schedule)
set_target_properties(schedule-policies PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
