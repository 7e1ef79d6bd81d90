ferry_test(cli_test SOURCES run_test.cpp toolchains_test.cpp LABEL commands)
add_dependencies(cli_test ferry ferry_shared ferry-embed-example sensor_plugin)
target_compile_definitions(cli_test PRIVATE FERRY_BUILD_DIR="${PROJECT_BINARY_DIR}")
