ferry_test(hosting_test LABEL end_to_end
  SOURCES access_test.cpp confinement_test.cpp host.cpp hostile_test.cpp operation_test.cpp
          quota_test.cpp
  LIBRARIES ferry_analyst ferry_sandbox ferry_test_harness)

add_test(NAME Faults.ThirtyOfThemChangeNoOutput
  COMMAND ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR}
          ${PROJECT_SOURCE_DIR}/bench/faults.py --faults 30)
set_tests_properties(Faults.ThirtyOfThemChangeNoOutput PROPERTIES
  LABELS end_to_end PROCESSORS 2 TIMEOUT 600)
