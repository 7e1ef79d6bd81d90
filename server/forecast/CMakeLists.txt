find_package(spdlog REQUIRED)

add_library(ferry_load_board STATIC board.cpp)
target_link_libraries(ferry_load_board PUBLIC ferry_wire)

add_library(ferry_forecast_service STATIC cpu_meter.cpp predictor_process.cpp service.cpp)
target_link_libraries(ferry_forecast_service
  PUBLIC ferry_load_board PRIVATE ferry_local_socket ferry_referee spdlog::spdlog)
target_compile_options(ferry_forecast_service PRIVATE -Os)
