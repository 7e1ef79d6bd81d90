# What CMake needs to know of the system that toolchain.cmake names. It is installed as
# Platform/Ferry.cmake.
set(UNIX 1)
# `ferry cc -shared` makes a library that is later linked statically, so nothing has a run path.
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS TRUE)
set(CMAKE_SHARED_LIBRARY_SONAME_C_FLAG "-Wl,-soname,")
set(CMAKE_DL_LIBS "")
