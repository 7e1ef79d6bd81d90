# What must hold under default settings.
ferry_test(defaults_test LABEL end_to_end SOURCES *.cpp
  LIBRARIES ferry_access ferry_native_instance ferry_test_harness ferry_test_host)

# The device's connection: which addresses it reaches, what it tells them, and whom it trusts.
add_library(mock_resolver MODULE mock_resolver.c)
target_link_libraries(mock_resolver PRIVATE ${CMAKE_DL_LIBS})
foreach(suite ClearText Names PrivateServer Trust Uploads)
  add_test(NAME Connection.${suite}
           COMMAND python3 ${CMAKE_CURRENT_LIST_DIR}/connection_test.py ${suite})
  set_tests_properties(Connection.${suite} PROPERTIES
    ENVIRONMENT BUILD=${PROJECT_BINARY_DIR} LABELS end_to_end SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# Offloading must not cost a program its memory, and a server that cannot gain must cost little.
add_test(NAME Waste.NeitherMemoryNorTheLink COMMAND python3 ${CMAKE_CURRENT_LIST_DIR}/waste_test.py)
set_tests_properties(Waste.NeitherMemoryNorTheLink PROPERTIES
  ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/bench"
  LABELS end_to_end TIMEOUT 600)
