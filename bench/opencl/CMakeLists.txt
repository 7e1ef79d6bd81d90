add_executable(handwritten-opencl handwritten.cpp)
target_link_libraries(handwritten-opencl PRIVATE ferry_gpu_driver)
ferry_embed(handwritten-opencl workloads.cl handwritten_kernels)
set_target_properties(handwritten-opencl PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

# Each workload keeps its main, under another name. nbody.c's has no return statement.
file(GLOB workloads ${PROJECT_SOURCE_DIR}/examples/gpu/*.c)
foreach(source ${workloads} ${PROJECT_SOURCE_DIR}/tests/programs/nbody.c)
  cmake_path(GET source STEM name)
  target_sources(handwritten-opencl PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS
    "-Dmain=${name}_main;-include;${CMAKE_CURRENT_SOURCE_DIR}/replaceable.h;-w")
endforeach()
