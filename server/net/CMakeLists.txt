find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

add_executable(ferry-serve front_door.cpp main.cpp program.cpp program_store.cpp visit.cpp)
target_link_libraries(ferry-serve PRIVATE
  ferry_code_cache ferry_control ferry_opencl_service ferry_openmp ferry_profiler ferry_sha256
  CLI11::CLI11 spdlog::spdlog)
target_link_libraries(ferry-serve PRIVATE ferry_forecast_service)
# Nothing in the front door is on a call's path.
target_compile_options(ferry-serve PRIVATE -Os)
add_dependencies(ferry-serve ferry-worker ferry-opencl)
