find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)

add_library(ferry_balancer STATIC balancer.cpp estimator.cpp placement.cpp)

add_library(ferry_cluster STATIC
  board.cpp messages.cpp nats_connection.cpp nats_servers.cpp service.cpp)
target_link_libraries(ferry_cluster PUBLIC ferry_balancer ferry_wire
                                    PRIVATE ferry_forecast_service ferry_local_socket PkgConfig::nats
                                            spdlog::spdlog ssl crypto)
target_compile_options(ferry_cluster PRIVATE -Os)

# The worker's side.
add_library(ferry_turnstile STATIC turnstile.cpp)
target_link_libraries(ferry_turnstile PUBLIC ferry_wire)
