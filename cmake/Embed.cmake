# ferry_embed(TARGET FILE NAME) makes the text of FILE available to TARGET as
# `ferry::embedded::NAME`, a string_view declared in "embedded/NAME.hpp".
function(ferry_embed target file name)
  cmake_path(ABSOLUTE_PATH file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  set(header ${PROJECT_BINARY_DIR}/generated/embedded/${name}.hpp)
  file(CONFIGURE OUTPUT ${header} @ONLY CONTENT [=[
#pragma once
#include <string_view>
namespace ferry::embedded {
using std::string_view_literals::operator""sv;
inline constexpr std::string_view @name@ = R"ferry_embed(@text@)ferry_embed"sv;
}
]=])
  target_sources(${target} PRIVATE ${header})
endfunction()
