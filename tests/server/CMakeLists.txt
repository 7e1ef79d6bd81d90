add_subdirectory(native)
add_subdirectory(opencl)
add_subdirectory(worker)
