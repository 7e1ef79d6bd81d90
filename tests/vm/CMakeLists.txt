ferry_test(runtime_test SOURCES interpreter/*.cpp runtime/*.cpp LIBRARIES ferry_runtime)
ferry_test(tier_test SOURCES tier/*.cpp LIBRARIES ferry_native_code)
ferry_test(wasi_test SOURCES wasi/*.cpp LIBRARIES ferry_api)
ferry_test(openmp_test SOURCES openmp/*.cpp LIBRARIES ferry_openmp)
ferry_test(pack_test SOURCES pack/*.cpp LIBRARIES ferry_pack)
ferry_test(offload_test SOURCES offload/*.cpp LIBRARIES ferry_offload)
ferry_test(api_test SOURCES api/*.cpp LIBRARIES ferry_api)

ferry_test(cli_test SOURCES cli/*.cpp LABEL commands)
add_dependencies(cli_test ferry ferry_shared ferry-embed-example sensor_plugin)
target_compile_definitions(cli_test PRIVATE FERRY_BUILD_DIR="${PROJECT_BINARY_DIR}")

ferry_test(supply_test SOURCES supply/*.cpp LABEL commands
  LIBRARIES ferry_api ferry_unit_builder nlohmann_json::nlohmann_json)
add_dependencies(supply_test ferry ferry-compile)
