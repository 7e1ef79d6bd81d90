find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

# Nothing in the front door is on a plain call's path.
add_compile_options(-Os)

add_library(ferry_admission STATIC
  capacity.cpp certificate.cpp peer.cpp quota_ledger.cpp roster.cpp settings.cpp
  tokens.cpp worker_monitor.cpp)
# The shared OpenSSL comes before ferry_sha256's static one, so that there is only one in a server.
target_link_libraries(ferry_admission PUBLIC ssl crypto ferry_control ferry_sha256 ferry_tls)

add_library(ferry_compile_queue STATIC compile_policy.cpp compile_queue.cpp)
target_link_libraries(ferry_compile_queue PUBLIC ferry_support)

add_executable(ferry-serve
  admin.cpp code_supplier.cpp diagnosis.cpp flags.cpp front_door.cpp greeting.cpp http_access.cpp
  log.cpp main.cpp program.cpp program_store.cpp start_up.cpp tls_relay.cpp toolchain.cpp visit.cpp
  worker_process.cpp)
target_link_libraries(ferry-serve PRIVATE
  ferry_admission ferry_analyst ferry_cache_folder ferry_cluster ferry_code_cache
  ferry_compile_queue ferry_forecast_service ferry_local_socket ferry_opencl_service ferry_openmp
  ferry_profile ferry_status CLI11::CLI11 spdlog::spdlog)
add_dependencies(ferry-serve ferry-confine ferry-worker ferry-opencl)
