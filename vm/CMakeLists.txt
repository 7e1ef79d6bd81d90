# libferry.so is linked from these libraries too.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)

add_subdirectory(support)
add_subdirectory(module)
add_subdirectory(profile)
add_subdirectory(interpreter)
add_subdirectory(wasi)
add_subdirectory(openmp)
add_subdirectory(offload)
add_subdirectory(api)
add_subdirectory(cli)
