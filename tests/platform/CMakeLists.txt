# What a program finds of C, C++ and POSIX.
ferry_test(platform_test LABEL end_to_end SOURCES *.cpp LIBRARIES ferry_test_harness ferry_translator)
add_dependencies(platform_test ferry-compile)

# Stand-ins for the resolver and for the kernel's drivers.
foreach(mock mock_hardware mock_names)
  add_library(${mock} MODULE ${mock}.c)
  target_link_libraries(${mock} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(platform_test ${mock})
  string(TOUPPER ${mock} macro)
  target_compile_definitions(platform_test PRIVATE ${macro}="$<TARGET_FILE:${mock}>")
endforeach()
