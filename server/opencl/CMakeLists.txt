find_package(spdlog REQUIRED)

add_library(ferry_page_runs STATIC page_runs.cpp)

# What the three processes share. Only ferry-opencl links OpenCL itself.
add_library(ferry_opencl_channel STATIC channel.cpp promptness.cpp)
# The kernel's header for scheduling clashes with the C library's.
set_source_files_properties(promptness.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
ferry_proto(ferry_opencl_channel opencl.proto)
target_link_libraries(ferry_opencl_channel PUBLIC ferry_local_socket ferry_module ferry_page_runs)

add_library(ferry_opencl_client STATIC client.cpp lessons.cpp link.cpp loop_run.cpp residency.cpp)
target_link_libraries(ferry_opencl_client PUBLIC ferry_opencl_channel)

add_library(ferry_opencl_service STATIC service.cpp)
target_link_libraries(ferry_opencl_service PUBLIC ferry_opencl_channel PRIVATE spdlog::spdlog)

add_library(ferry_opencl_dialect STATIC
  kernel_functions.cpp kernel_source.cpp origins.cpp range_checks.cpp table_loads.cpp)
target_link_libraries(ferry_opencl_dialect PUBLIC ferry_page_runs ferry_translate)

# What leaves the sandbox, and the checks of it.
add_library(ferry_opencl_analysis STATIC analysis.cpp kernel_program.cpp sandboxed_analysis.cpp)
ferry_proto(ferry_opencl_analysis analysis.proto)
target_link_libraries(ferry_opencl_analysis PUBLIC ferry_page_runs ferry_profiler ferry_translate)
ferry_embed(ferry_opencl_analysis prelude.cl opencl_prelude)
ferry_embed(ferry_opencl_analysis kernels.cl opencl_kernels)
ferry_embed(ferry_opencl_analysis sign_operators.cl opencl_sign_operators)

add_executable(ferry-kernelgen kernelgen.cpp ${PROJECT_SOURCE_DIR}/vm/cli/static_fmt.cpp)
target_link_libraries(ferry-kernelgen PRIVATE
  ferry_opencl_analysis ferry_opencl_dialect ferry_sandbox)
if(NOT FERRY_SANITIZE)
  target_link_options(ferry-kernelgen PRIVATE -static-libstdc++ -static-libgcc)
endif()

find_package(OpenCL REQUIRED)
add_library(ferry_opencl_device STATIC arithmetic_check.cpp device.cpp device_memory.cpp)
target_link_libraries(ferry_opencl_device PUBLIC ferry_module ferry_page_runs OpenCL::OpenCL)
target_compile_definitions(ferry_opencl_device PUBLIC CL_HPP_ENABLE_EXCEPTIONS
  CL_HPP_MINIMUM_OPENCL_VERSION=120 CL_HPP_TARGET_OPENCL_VERSION=120)
ferry_embed(ferry_opencl_device arithmetic_check.cl arithmetic_check_source)

add_library(ferry_driver_cache STATIC driver_cache.cpp)
target_link_libraries(ferry_driver_cache PUBLIC ferry_support PRIVATE ferry_cache_folder ferry_sha256)

add_executable(ferry-opencl
  confinement.cpp context_probe.cpp kernel_cache.cpp known_loops.cpp launcher.cpp main.cpp
  placer.cpp session.cpp survey.cpp)
target_link_libraries(ferry-opencl PRIVATE
  ferry_driver_cache ferry_opencl_analysis ferry_opencl_channel ferry_opencl_device ferry_sandbox
  ferry_schedule ferry_sha256)
add_dependencies(ferry-opencl ferry-kernelgen)
set_target_properties(ferry-kernelgen ferry-opencl PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
