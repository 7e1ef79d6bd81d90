foreach(name commands installation)
  add_test(NAME Packaging.${name} COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Packaging.${name} PROPERTIES
    ENVIRONMENT BUILD=${PROJECT_BINARY_DIR} LABELS packaging TIMEOUT 900)
endforeach()

# The tests build these as a user would. This only tells the linter how.
add_library(packaging_host OBJECT EXCLUDE_FROM_ALL host/host.cpp host/plugin.c)
target_link_libraries(packaging_host PRIVATE Ferry::headers)
