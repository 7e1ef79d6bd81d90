add_library(ferry_api STATIC
  address_space.cpp c_api.cpp embed.cpp machine.cpp openmp_binding.cpp server_link.cpp type_text.cpp
  watchdog.cpp)
target_include_directories(ferry_api PUBLIC ${PROJECT_SOURCE_DIR}/vm/include ${PROJECT_SOURCE_DIR})
target_link_libraries(ferry_api PUBLIC ferry_wasi ferry_openmp ferry_offload ${CMAKE_DL_LIBS})
target_compile_options(ferry_api PRIVATE ${FERRY_SMALL})
# Templates leave many functions with the same code, which lld can merge.
if(CMAKE_EXE_LINKER_FLAGS MATCHES "-fuse-ld=lld")
  target_link_options(ferry_api INTERFACE
                      $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--icf=safe>)
endif()

# For plugins, which link nothing.
add_library(ferry_headers INTERFACE)
target_include_directories(ferry_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/vm/include>)
set_target_properties(ferry_headers PROPERTIES EXPORT_NAME headers)
add_library(Ferry::headers ALIAS ferry_headers)

# libferry.so is the same code for hosts that are built elsewhere.
add_library(ferry_shared SHARED server_link.cpp)
target_link_libraries(ferry_shared PRIVATE ferry_api)
target_link_libraries(ferry_shared INTERFACE ferry_headers)
target_link_options(ferry_shared PRIVATE LINKER:--undefined=ferry_api_version
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ferry_shared PROPERTIES
  OUTPUT_NAME ferry EXPORT_NAME ferry SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# A host in C may have no C++ compiler to ask this of.
target_compile_features(ferry_shared INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
add_library(Ferry::ferry ALIAS ferry_shared)
