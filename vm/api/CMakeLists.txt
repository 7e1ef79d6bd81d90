add_library(ferry_api STATIC
  c_api.cpp embed.cpp machine.cpp openmp_binding.cpp server_link.cpp type_text.cpp watchdog.cpp)
target_include_directories(ferry_api PUBLIC ${PROJECT_SOURCE_DIR}/vm/include ${PROJECT_SOURCE_DIR})
target_link_libraries(ferry_api PUBLIC ferry_wasi ferry_openmp ${CMAKE_DL_LIBS})
if(TARGET ferry_offload)
  target_link_libraries(ferry_api PUBLIC ferry_offload)
else()
  target_link_options(ferry_api PUBLIC LINKER:--unresolved-symbols=ignore-all)
endif()
