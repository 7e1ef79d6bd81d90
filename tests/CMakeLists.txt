find_package(GTest REQUIRED GLOBAL)
include(GoogleTest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Test code is not worth an optimiser's time.
add_compile_options(-O0)

# Unless a test chooses otherwise, it starts no C compiler and leaves the home alone. ctest reads
# this file, and support/test_environment.cpp does the same for a program that is started by hand.
set(test_cache ${PROJECT_BINARY_DIR}/tests/cache)
file(CONFIGURE OUTPUT environment.cmake @ONLY CONTENT [[
if(NOT DEFINED ENV{FERRY_TIER})
  set(ENV{FERRY_TIER} interpreter)
endif()
set(ENV{FERRY_CACHE} "@test_cache@")
]])
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/environment.cmake)

# ferry_test(NAME SOURCES PATTERN... [LIBRARIES ...] [LABEL label]) builds one GoogleTest program.
# Tests labelled `unit`, the default, start none of Ferry's own programs, so they can run from a
# sanitizer build that has only them.
add_custom_target(unit_tests)
function(ferry_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "SOURCES;LIBRARIES")
  add_executable(${name})
  ferry_claim_sources(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} ferry_test_support GTest::gmock_main)
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
    add_dependencies(unit_tests ${name})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${arg_LABEL} TIMEOUT 600)
endfunction()

add_subdirectory(support)
add_subdirectory(spec)
add_subdirectory(common)
add_subdirectory(vm)
add_subdirectory(fuzz)
if(NOT FERRY_DEVICE_ONLY)
  add_subdirectory(profiler)
  add_subdirectory(translator)
  add_subdirectory(compiler)
  add_subdirectory(predictor)
  add_subdirectory(server)
  add_subdirectory(end_to_end)
  add_subdirectory(hosting)
  add_subdirectory(defaults)
  add_subdirectory(platform)
  add_subdirectory(formats)
  add_subdirectory(packaging)
  add_subdirectory(lint)
endif()
