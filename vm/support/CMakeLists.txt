add_library(ferry_support STATIC file.cpp mapping.cpp paths.cpp process.cpp)
target_link_libraries(ferry_support PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(ferry_support PUBLIC FERRY_VERSION="${PROJECT_VERSION}")
