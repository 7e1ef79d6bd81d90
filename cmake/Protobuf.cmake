# ferry_proto(TARGET FILE) compiles FILE into TARGET. Its header is included by its path in the
# tree, such as "common/protocol/wire.pb.h".

# Linked statically, so that a device needs one file and a worker starts quickly.
find_library(FERRY_PROTOBUF_LITE libprotobuf-lite.a REQUIRED)
find_program(FERRY_PROTOC protoc REQUIRED)
add_library(ferry_protobuf INTERFACE)
# Debian's archive is not position-independent, so libferry.so takes the shared library.
# A program whose other libraries load the whole of Protocol Buffers must not have a second copy, and
# sets the property FERRY_WHOLE_PROTOBUF.
set(lite $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>,protobuf-lite,${FERRY_PROTOBUF_LITE}>)
target_link_libraries(ferry_protobuf INTERFACE Threads::Threads
  $<IF:$<BOOL:$<TARGET_PROPERTY:FERRY_WHOLE_PROTOBUF>>,protobuf,${lite}>)

function(ferry_proto target file)
  cmake_path(ABSOLUTE_PATH file)
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  cmake_path(REPLACE_EXTENSION relative .pb)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    OUTPUT ${generated}/${relative}.cc ${generated}/${relative}.h
    COMMAND ${FERRY_PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} ${file}
    DEPENDS ${file})
  target_sources(${target} PRIVATE ${generated}/${relative}.cc)
  target_link_libraries(${target} PUBLIC ferry_protobuf)
endfunction()
