ferry_test(opencl_test
  SOURCES kernel_source_test.cpp lessons_test.cpp page_runs_test.cpp
  LIBRARIES ferry_opencl_client ferry_opencl_dialect)

ferry_test(opencl_device_test LABEL opencl
  SOURCES arithmetic_test.cpp client_test.cpp device_memory_test.cpp loop_rig.cpp split_test.cpp
  LIBRARIES ferry_native_instance ferry_opencl_client ferry_opencl_device ferry_opencl_service)
add_dependencies(opencl_device_test ferry-opencl)
