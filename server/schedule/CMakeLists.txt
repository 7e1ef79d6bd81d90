find_package(nlohmann_json REQUIRED)

add_library(ferry_schedule STATIC
  balancer.cpp energy.cpp features.cpp history.cpp measurements.cpp model.cpp planner.cpp queue.cpp
  scheduler.cpp splitter.cpp storage.cpp time_model.cpp)
target_link_libraries(ferry_schedule PUBLIC ferry_support PRIVATE ferry_sha256 nlohmann_json::nlohmann_json)
ferry_embed(ferry_schedule shipped/model.json shipped_model_json)
# It reads a file now and then, and the JSON library is slow to optimise.
set_source_files_properties(storage.cpp PROPERTIES COMPILE_OPTIONS -O1)
