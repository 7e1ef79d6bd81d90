add_subdirectory(translate)
add_subdirectory(native)
add_subdirectory(opencl)
add_subdirectory(worker)
