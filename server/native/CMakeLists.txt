add_library(ferry_native STATIC guest_thread.cpp runner.cpp tables.cpp team_hold.cpp)
target_link_libraries(ferry_native PUBLIC ferry_code_cache ferry_openmp ${CMAKE_DL_LIBS})
