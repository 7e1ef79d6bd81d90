ferry_test(compiler_test SOURCES driver_test.cpp language_test.cpp openmp_test.cpp profile_test.cpp
           LIBRARIES ferry_profile LABEL compiler)
add_dependencies(compiler_test ferry ferry-cc ferry-serve)
