# For scripts/lint, which builds it.
add_library(own_code_only MODULE EXCLUDE_FROM_ALL own_code_only.cpp)
target_include_directories(own_code_only SYSTEM PRIVATE ${FERRY_CLANG_HEADERS})
