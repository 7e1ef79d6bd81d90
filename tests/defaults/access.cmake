target_sources(hosting_test PRIVATE ${CMAKE_CURRENT_LIST_DIR}/access_test.cpp)
target_link_libraries(hosting_test PRIVATE ferry_admission)
