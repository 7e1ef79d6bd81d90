ferry_library(ferry_test_host host.cpp USES ferry_test_harness)
ferry_test(hosting_test LABEL end_to_end SOURCES *.cpp LIBRARIES ferry_analysis ferry_pack ferry_sandbox ferry_test_host)

add_test(NAME Faults.ThirtyOfThemChangeNoOutput
  COMMAND ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR}
          ${PROJECT_SOURCE_DIR}/bench/faults.py --faults 30)
set_tests_properties(Faults.ThirtyOfThemChangeNoOutput PROPERTIES
  LABELS end_to_end PROCESSORS 2 TIMEOUT 600)
