find_package(nlohmann_json REQUIRED)
add_library(ferry_profile STATIC
  expression.cpp json_fields.cpp json_reader.cpp profile.cpp proof.cpp ranges.cpp)
target_link_libraries(ferry_profile PUBLIC ferry_module PRIVATE nlohmann_json::nlohmann_json)
# A profile is read once, and the device's program must be small.
set_source_files_properties(json_fields.cpp json_reader.cpp PROPERTIES COMPILE_OPTIONS -Os)
