# An ordinary C project that knows nothing of Ferry: feature checks, a library, OpenMP and a test.
cmake_minimum_required(VERSION 3.16)
project(Roots C CXX)

include(CheckSymbolExists)
check_symbol_exists(strdup string.h HAVE_STRDUP)
check_symbol_exists(no_such_function unistd.h HAVE_NO_SUCH_FUNCTION)
find_library(MATH m REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)

add_library(roots STATIC roots.c)
target_link_libraries(roots PUBLIC ${MATH} OpenMP::OpenMP_C)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE roots)

enable_testing()
add_test(NAME app COMMAND app)
set_tests_properties(app PROPERTIES PASS_REGULAR_EXPRESSION "^20615")
