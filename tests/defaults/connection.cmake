# The device's connection: which addresses it reaches, what it tells them, and whom it trusts.
add_library(mock_resolver MODULE mock_resolver.c)
target_link_libraries(mock_resolver PRIVATE ${CMAKE_DL_LIBS})

foreach(suite ClearText Names PrivateServer Trust Uploads)
  add_test(NAME Connection.${suite}
           COMMAND python3 ${CMAKE_CURRENT_LIST_DIR}/connection_test.py ${suite})
  set_tests_properties(Connection.${suite} PROPERTIES
    ENVIRONMENT BUILD=${PROJECT_BINARY_DIR} LABELS end_to_end SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
