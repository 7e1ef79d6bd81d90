# What the front door needs.
add_library(ferry_referee STATIC referee.cpp)

# All else that does without LibTorch.
find_library(FERRY_CSV csv REQUIRED)
add_library(ferry_traces STATIC
  baselines.cpp cells.cpp csv_rows.cpp csv_table.cpp evaluation.cpp features.cpp plot.cpp
  simulator.cpp trace.cpp trace_file.cpp)
target_link_libraries(ferry_traces PUBLIC ferry_support PRIVATE ${FERRY_CSV})

# LibTorch's own CMake package wants those of all its dependencies, so its files are found here.
option(FERRY_TRENET "Build `ferry predict` and the server's predictor, if LibTorch is found" ON)
find_library(FERRY_TORCH torch_cpu)
find_library(FERRY_C10 c10)
find_path(FERRY_TORCH_INCLUDE torch/csrc/api/include/torch/torch.h)
if(NOT (FERRY_TRENET AND FERRY_TORCH AND FERRY_C10 AND FERRY_TORCH_INCLUDE))
  message(STATUS "Building without LibTorch: the server will forecast its load with an EWMA")
  return()
endif()

add_library(ferry_network STATIC network.cpp)
set_target_properties(ferry_network PROPERTIES CXX_STANDARD 17)
target_link_libraries(ferry_network PRIVATE ${FERRY_TORCH} ${FERRY_C10})
target_include_directories(ferry_network SYSTEM PRIVATE
  ${FERRY_TORCH_INCLUDE} ${FERRY_TORCH_INCLUDE}/torch/csrc/api/include)

add_library(ferry_trenet STATIC model_file.cpp training.cpp trenet.cpp)
target_link_libraries(ferry_trenet PUBLIC ferry_traces PRIVATE ferry_network ferry_sha256)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
add_library(ferry_predict_commands STATIC commands.cpp)
target_link_libraries(ferry_predict_commands PUBLIC ferry_trenet PRIVATE nlohmann_json::nlohmann_json)
add_executable(ferry-predict main.cpp)
target_link_libraries(ferry-predict PRIVATE ferry_module ferry_predict_commands CLI11::CLI11)
# They only call libraries, whose headers are slow to optimise.
set_source_files_properties(commands.cpp main.cpp network.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ferry-predictor daemon.cpp)
target_link_libraries(ferry-predictor PRIVATE ferry_trenet)
set_target_properties(ferry-predictor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})

# `ferry predict train --simulated` made it.
configure_file(starter.model ${FERRY_PRIVATE_DIR} COPYONLY)
