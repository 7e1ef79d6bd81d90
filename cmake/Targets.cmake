# ferry_library and ferry_program make a target from the sources that match some patterns:
#
#     ferry_library(NAME PATTERN... [USES library...] [PRIVATE library...] [OPTIONS option...])
#     ferry_program(NAME PATTERN... [USES library...] [OPTIONS option...] [INTERNAL] [STATIC])
#
# A source belongs to the first target that matches it. A .proto file is compiled with protoc.
# An INTERNAL program is one that only Ferry starts. A STATIC one carries its C++ libraries with
# it, as loading them would take most of its start-up time.

function(ferry_claim_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  get_property(claimed GLOBAL PROPERTY ferry_claimed_sources)
  list(REMOVE_ITEM sources ${claimed})
  set_property(GLOBAL APPEND PROPERTY ferry_claimed_sources ${sources})
  foreach(source ${sources})
    if(source MATCHES "\\.proto$")
      ferry_proto(${target} ${source})
    else()
      target_sources(${target} PRIVATE ${source})
    endif()
  endforeach()
endfunction()

function(ferry_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE;OPTIONS")
  add_library(${name} STATIC EXCLUDE_FROM_ALL)
  ferry_claim_sources(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
endfunction()

function(ferry_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INTERNAL;STATIC" "" "USES;OPTIONS")
  add_executable(${name})
  ferry_claim_sources(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  if(arg_INTERNAL)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FERRY_PRIVATE_DIR})
  endif()
  if(arg_STATIC AND NOT FERRY_SANITIZE)
    target_link_libraries(${name} PRIVATE ferry_static_fmt -static-libstdc++ -static-libgcc)
  endif()
endfunction()

# Compiles the sources that match some patterns with one more option.
function(ferry_source_option option)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${option})
endfunction()

# Begins a folder whose libraries go into libferry.so too. It has unwind tables only for what an
# exception can pass through.
macro(ferry_device_code)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  add_compile_options(-fno-semantic-interposition -fno-asynchronous-unwind-tables)
endmacro()
