# The examples that run on the host. The others are guest programs, for `ferry cc`.
add_executable(ferry-embed-example embed.c)
target_link_libraries(ferry-embed-example PRIVATE ferry_api)

add_library(sensor_plugin MODULE sensor_plugin.c)
target_include_directories(sensor_plugin PRIVATE ${PROJECT_SOURCE_DIR}/vm/include)
set_target_properties(sensor_plugin PROPERTIES PREFIX "")
set_target_properties(ferry-embed-example PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
