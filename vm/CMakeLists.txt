# libferry.so is linked from these libraries too.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)
# Unwind tables only for what an exception can pass through.
add_compile_options(-fno-asynchronous-unwind-tables)

add_subdirectory(support)
add_subdirectory(module)
add_subdirectory(profile)
add_subdirectory(interpreter)
add_subdirectory(wasi)
add_subdirectory(openmp)
add_subdirectory(offload)
add_subdirectory(api)
add_subdirectory(cli)
