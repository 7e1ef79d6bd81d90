find_package(PkgConfig REQUIRED)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

add_library(ferry_status STATIC http_port.cpp json.cpp metrics.cpp)
foreach(kind html css js)
  ferry_embed(ferry_status page.${kind} status_page_${kind})
endforeach()
target_link_libraries(ferry_status PUBLIC ferry_support
                                   PRIVATE PkgConfig::microhttpd PkgConfig::prometheus)
target_compile_options(ferry_status PRIVATE -Os)
