add_library(ferry_api STATIC
  c_api.cpp embed.cpp machine.cpp openmp_binding.cpp server_link.cpp type_text.cpp watchdog.cpp)
target_include_directories(ferry_api PUBLIC ${PROJECT_SOURCE_DIR}/vm/include ${PROJECT_SOURCE_DIR})
target_link_libraries(ferry_api PUBLIC ferry_wasi ferry_openmp ferry_offload ${CMAKE_DL_LIBS})
target_compile_options(ferry_api PRIVATE ${FERRY_SMALL})
# Templates leave many functions with the same code, which lld can merge.
if(CMAKE_EXE_LINKER_FLAGS MATCHES "-fuse-ld=lld")
  target_link_options(ferry_api INTERFACE
                      $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--icf=safe>)
endif()

# libferry.so is the same code for hosts that are built elsewhere.
add_library(ferry_shared SHARED server_link.cpp)
target_link_libraries(ferry_shared PRIVATE ferry_api)
target_include_directories(ferry_shared INTERFACE ${PROJECT_SOURCE_DIR}/vm/include)
target_link_options(ferry_shared PRIVATE LINKER:--undefined=ferry_api_version
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ferry_shared PROPERTIES
  OUTPUT_NAME ferry SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

install(TARGETS ferry_shared LIBRARY DESTINATION lib COMPONENT device)
install(DIRECTORY ../include/ferry DESTINATION include COMPONENT device)
# The plain types that embed.hpp shares with the VM. It finds them relative to itself.
foreach(header module/trap module/types offload/options offload/report wasi/options)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ../${header}.hpp DESTINATION include/ferry/vm/${folder} COMPONENT device)
endforeach()
