ferry_test(opencl_test
  SOURCES analysis_test.cpp driver_cache_test.cpp kernel_source_test.cpp lessons_test.cpp
          page_runs_test.cpp
  LIBRARIES ferry_driver_cache ferry_opencl_analysis ferry_opencl_client ferry_opencl_dialect)

add_library(faulty_driver MODULE faulty_driver.cpp)
target_compile_definitions(faulty_driver PRIVATE CL_TARGET_OPENCL_VERSION=300)

ferry_test(opencl_device_test LABEL opencl
  SOURCES arithmetic_test.cpp client_test.cpp device_memory_test.cpp loop_rig.cpp split_test.cpp
  LIBRARIES ferry_native_instance ferry_opencl_client ferry_opencl_device ferry_opencl_service)
target_compile_definitions(opencl_device_test PRIVATE
  FERRY_FAULTY_DRIVER="$<TARGET_FILE:faulty_driver>")
add_dependencies(opencl_device_test faulty_driver ferry-opencl)
