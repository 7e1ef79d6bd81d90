# A user's project that embeds Ferry: as installed, or built from the git URL in FERRY_GIT.
cmake_minimum_required(VERSION 3.25)
project(Host C CXX)

if(FERRY_GIT)
  include(FetchContent)
  FetchContent_Declare(Ferry GIT_REPOSITORY ${FERRY_GIT} GIT_TAG ${FERRY_COMMIT})
  FetchContent_MakeAvailable(Ferry)
else()
  find_package(Ferry 0.1 REQUIRED)
endif()

add_executable(host host.cpp)
target_link_libraries(host PRIVATE Ferry::ferry)

add_library(plugin MODULE plugin.c)
target_link_libraries(plugin PRIVATE Ferry::headers)
