add_library(ferry_cluster_simulation STATIC simulation.cpp)
target_link_libraries(ferry_cluster_simulation PUBLIC ferry_balancer)

add_executable(ferry-simulate-cluster main.cpp)
target_link_libraries(ferry-simulate-cluster PRIVATE ferry_cluster_simulation fmt::fmt)
set_target_properties(ferry-simulate-cluster PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
