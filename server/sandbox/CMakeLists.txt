find_library(FERRY_SECCOMP libseccomp.a REQUIRED)

add_library(ferry_sandbox STATIC compiler_sandbox.cpp filter.cpp privileges.cpp worker_sandbox.cpp)
target_link_libraries(ferry_sandbox PUBLIC ferry_support PRIVATE ${FERRY_SECCOMP})

add_library(ferry_analyst STATIC analyst.cpp)
target_link_libraries(ferry_analyst PUBLIC ferry_lifeline)

add_executable(ferry-confine analysis.cpp main.cpp ${PROJECT_SOURCE_DIR}/vm/cli/static_fmt.cpp)
target_link_libraries(ferry-confine PRIVATE
  ferry_analyst ferry_code_cache ferry_profiler ferry_sandbox ferry_wire)
set_target_properties(ferry-confine PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
if(NOT FERRY_SANITIZE)
  target_link_options(ferry-confine PRIVATE -static-libstdc++ -static-libgcc)
endif()
