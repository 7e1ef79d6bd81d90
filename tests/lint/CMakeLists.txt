# For scripts/lint, which builds it. It is a plugin of clang-tidy 19, and so needs those headers.
add_library(own_code_only MODULE EXCLUDE_FROM_ALL own_code_only.cpp)
target_include_directories(own_code_only SYSTEM PRIVATE /usr/lib/llvm-19/include)
