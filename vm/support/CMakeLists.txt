add_library(ferry_support STATIC
  file.cpp free_memory.cpp kernel_files.cpp mapping.cpp paths.cpp process.cpp text.cpp)
target_compile_options(ferry_support PRIVATE ${FERRY_SMALL})
target_link_libraries(ferry_support PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(ferry_support PUBLIC FERRY_VERSION="${PROJECT_VERSION}")

add_library(ferry_local_socket STATIC local_socket.cpp)
target_link_libraries(ferry_local_socket PUBLIC ferry_support)

set(OPENSSL_USE_STATIC_LIBS ON)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
add_library(ferry_sha256 STATIC sha256.cpp)
target_link_libraries(ferry_sha256 PRIVATE OpenSSL::Crypto fmt::fmt)
target_compile_definitions(ferry_sha256 PRIVATE OPENSSL_API_COMPAT=0x10101000)
