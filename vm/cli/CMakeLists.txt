find_package(CLI11 REQUIRED)
add_executable(ferry doctor.cpp main.cpp probe.cpp run.cpp run_flags.cpp static_fmt.cpp value_text.cpp)
target_link_libraries(ferry PRIVATE ferry_api CLI11::CLI11)
target_compile_options(ferry PRIVATE ${FERRY_SMALL})
# Plugins call the C API in the program that loads them.
target_link_options(ferry PRIVATE LINKER:--undefined=ferry_api_version
                                  LINKER:--export-dynamic-symbol=ferry_*)
# A device needs one file, and shared libraries would take most of its start-up time.
if(NOT FERRY_SANITIZE)
  target_link_options(ferry PRIVATE -static-libstdc++ -static-libgcc)
endif()
