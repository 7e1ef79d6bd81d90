ferry_test(schedule_test
  SOURCES balancer_test.cpp planner_test.cpp records_test.cpp splitter_test.cpp
  LIBRARIES ferry_schedule)
