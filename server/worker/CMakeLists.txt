add_library(ferry_control STATIC meters.cpp)
ferry_proto(ferry_control control.proto)
target_link_libraries(ferry_control PUBLIC ferry_wire)

add_library(ferry_mirror STATIC mirror.cpp)
target_link_libraries(ferry_mirror PUBLIC ferry_wire)

add_executable(ferry-worker call_memory.cpp device_line.cpp main.cpp worker.cpp
                            ${PROJECT_SOURCE_DIR}/vm/cli/static_fmt.cpp)
target_link_libraries(ferry-worker PRIVATE
  ferry_control ferry_load_board ferry_local_socket ferry_mirror ferry_native ferry_opencl_client
  ferry_sandbox ferry_turnstile)
set_target_properties(ferry-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
# Every program waits for a worker to start.
if(NOT FERRY_SANITIZE)
  target_link_options(ferry-worker PRIVATE -static-libstdc++ -static-libgcc)
endif()
