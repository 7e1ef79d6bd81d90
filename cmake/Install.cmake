# What `cmake --install` installs, in three components: device, tools and server. No file records
# the prefix, so an installation can be moved.
include(CMakePackageConfigHelpers)

set(templates ${CMAKE_CURRENT_LIST_DIR}/package)
set(generated ${PROJECT_BINARY_DIR}/generated)

# All that is installed, without tests, examples and benchmarks.
add_custom_target(product)

function(install_programs component folder)
  install(TARGETS ${ARGN} DESTINATION ${folder} COMPONENT ${component})
  add_dependencies(product ${ARGN})
endfunction()

install_programs(device bin ferry ferry-compile)
install(FILES LICENSE README.md DESTINATION share/doc/ferry COMPONENT device)
install(DIRECTORY docs DESTINATION share/doc/ferry COMPONENT device)

install(TARGETS ferry_shared ferry_headers EXPORT Ferry
        LIBRARY DESTINATION lib COMPONENT device INCLUDES DESTINATION include)
add_dependencies(product ferry_shared)
install(DIRECTORY vm/include/ferry DESTINATION include COMPONENT device)

install(EXPORT Ferry NAMESPACE Ferry:: FILE FerryConfig.cmake DESTINATION lib/cmake/Ferry
        COMPONENT device)
write_basic_package_version_file(${generated}/FerryConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/FerryConfigVersion.cmake DESTINATION lib/cmake/Ferry COMPONENT device)
configure_file(${templates}/ferry.pc.in ${generated}/ferry.pc @ONLY)
install(FILES ${generated}/ferry.pc DESTINATION lib/pkgconfig COMPONENT device)

if(FERRY_DEVICE_ONLY)
  return()
endif()

install_programs(tools bin ferry-cc ferry-profile)
install_programs(tools lib/ferry ferry-pass)
install(DIRECTORY ${FERRY_PRIVATE_DIR}/guest DESTINATION lib/ferry COMPONENT tools
        PATTERN licences EXCLUDE)
set(guest_licences ${FERRY_PRIVATE_DIR}/guest/sysroot/licences/)
install(DIRECTORY ${guest_licences} DESTINATION share/doc/ferry-tools/third-party COMPONENT tools)
# The guests' headers for hardware are copies of this package's.
install(FILES /usr/share/doc/linux-libc-dev/copyright DESTINATION share/doc/ferry-tools/third-party
        RENAME linux-libc-dev COMPONENT tools)
configure_file(${templates}/toolchain.cmake share/ferry/toolchain.cmake COPYONLY)
install(FILES ${templates}/toolchain.cmake DESTINATION share/ferry COMPONENT tools)
configure_file(${templates}/platform.cmake share/ferry/cmake/Platform/Ferry.cmake COPYONLY)
install(FILES ${templates}/platform.cmake DESTINATION share/ferry/cmake/Platform RENAME Ferry.cmake
        COMPONENT tools)
install(DIRECTORY examples DESTINATION share/ferry COMPONENT tools USE_SOURCE_PERMISSIONS
        PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

install_programs(server bin ferry-calibrate ferry-serve)
install_programs(server lib/ferry ferry-confine ferry-opencl ferry-worker)
install(FILES ${FERRY_PRIVATE_DIR}/corpus.wasm DESTINATION lib/ferry COMPONENT server)
install(DIRECTORY ${guest_licences} DESTINATION share/doc/ferry-server/third-party COMPONENT server
        FILES_MATCHING PATTERN wasi-libc-*)
if(TARGET ferry-predict)
  install_programs(server bin ferry-predict)
  install_programs(server lib/ferry ferry-predictor)
  install(FILES predictor/model/starter.model DESTINATION lib/ferry COMPONENT server)
  # A LibTorch outside the system's folders must still be found.
  set_target_properties(ferry-predict ferry-predictor PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(FILES deploy/ferry.service DESTINATION lib/systemd/system COMPONENT server)
install(CODE "set(settings [[${PROJECT_SOURCE_DIR}/deploy/serve.conf]])" COMPONENT server)
install(CODE [[
  # The unit reads /etc. Settings that are there already are the user's.
  string(REGEX REPLACE "^/usr(/local)?/?$" "" root "${CMAKE_INSTALL_PREFIX}")
  if(NOT EXISTS "$ENV{DESTDIR}${root}/etc/ferry/serve.conf")
    file(INSTALL "${settings}" DESTINATION "${root}/etc/ferry")
  endif()
]] COMPONENT server)
