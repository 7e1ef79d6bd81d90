# Run by CPack on the staged files. Gives each package its copyright file, and its dependencies on
# shared libraries. CPack's own call of dpkg-shlibdeps can neither recommend nor cross-build.

# A server serves without these programs, so what only they link is recommended.
set(optional_programs "/ferry-predict(or)?$")
# The Debian packages whose code is compiled in. Their licences ask that their notices go along.
set(compiled_into_device libasio-dev libcli11-dev libfmt-dev liblz4-dev libprotobuf-dev libssl-dev
                         libxxhash-dev nlohmann-json3-dev)
set(compiled_into_server libseccomp-dev)

set(shlibdeps dpkg-shlibdeps -O --warnings=0)
if(CPACK_FERRY_SYSROOT)
  set(ENV{DEB_HOST_ARCH} ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
  list(APPEND shlibdeps -S${CPACK_FERRY_SYSROOT})
endif()
# It insists on a source package, and on a folder DEBIAN in each binary one.
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")

function(add_library_dependencies root prefix)
  file(GLOB files LIST_DIRECTORIES false
       ${root}/usr/bin/* ${root}/usr/lib/*.so.* ${root}/usr/lib/ferry/ferry-*)
  set(optional ${files})
  list(FILTER optional INCLUDE REGEX ${optional_programs})
  list(FILTER files EXCLUDE REGEX ${optional_programs})
  file(MAKE_DIRECTORY ${root}/DEBIAN)
  execute_process(COMMAND ${shlibdeps} -dDepends ${files} -dRecommends ${optional}
                  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} OUTPUT_VARIABLE found
                  COMMAND_ERROR_IS_FATAL ANY)
  file(REMOVE_RECURSE ${root}/DEBIAN)
  foreach(field Depends Recommends)
    string(TOUPPER ${prefix}_${field} variable)
    if(found MATCHES "${field}=([^\n]+)")
      string(JOIN ", " all ${${variable}} ${CMAKE_MATCH_1})
      set(${variable} ${all} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(TOUPPER CPACK_DEBIAN_${component}_PACKAGE prefix)
  set(root ${CPACK_TEMPORARY_DIRECTORY}/${component})
  add_library_dependencies(${root} ${prefix})
  set(notices ${root}/usr/share/doc/${${prefix}_NAME})
  file(COPY ${CPACK_FERRY_DEBIAN}/copyright DESTINATION ${notices})
  foreach(package IN LISTS compiled_into_${component})
    configure_file(${CPACK_FERRY_SYSROOT}/usr/share/doc/${package}/copyright
                   ${notices}/third-party/${package} COPYONLY)
  endforeach()
endforeach()
