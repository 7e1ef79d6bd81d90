find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)

# What the three processes share. Only ferry-opencl links OpenCL itself.
add_library(ferry_opencl_channel STATIC channel.cpp page_set.cpp)
set(messages ${PROJECT_BINARY_DIR}/generated/server/opencl/opencl.pb)
add_custom_command(
  OUTPUT ${messages}.cc ${messages}.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated
          ${CMAKE_CURRENT_SOURCE_DIR}/opencl.proto
  DEPENDS opencl.proto)
target_sources(ferry_opencl_channel PRIVATE ${messages}.cc)
target_link_libraries(ferry_opencl_channel PUBLIC ferry_module protobuf::libprotobuf-lite)

add_library(ferry_opencl_client STATIC client.cpp lessons.cpp link.cpp placement.cpp residency.cpp)
target_link_libraries(ferry_opencl_client PUBLIC ferry_opencl_channel)

add_library(ferry_opencl_service STATIC service.cpp)
target_link_libraries(ferry_opencl_service PUBLIC ferry_opencl_channel PRIVATE spdlog::spdlog)
