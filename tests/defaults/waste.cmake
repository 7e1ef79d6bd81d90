# Offloading must not cost a program its memory, and a server that cannot gain must cost little.
add_test(NAME Waste.NeitherMemoryNorTheLink COMMAND python3 ${CMAKE_CURRENT_LIST_DIR}/waste_test.py)
set_tests_properties(Waste.NeitherMemoryNorTheLink PROPERTIES
  ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/bench"
  LABELS end_to_end TIMEOUT 600)
