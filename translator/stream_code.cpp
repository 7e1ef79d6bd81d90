// The names of libc++'s stream and locale classes.
#include "translator/stream_code.hpp"

#include <algorithm>
#include <initializer_list>

namespace ferry {
namespace {

/// How the names of the functions that destroy static arrays start.
constexpr std::string_view array_destructor = "__cxx_global_array_dtor";

/// Whether the name mentions, ahead of its parameters, a class that starts as one of `classes`.
bool has_class(std::string_view name, std::initializer_list<std::string_view> classes) {
  constexpr std::string_view library = "std::__2::";
  name = name.substr(0, name.find('('));
  for (size_t at = 0; (at = name.find(library)) != std::string_view::npos;) {
    name.remove_prefix(at + library.size());
    if (std::ranges::any_of(classes, [&](auto word) { return name.starts_with(word); })) {
      return true;
    }
  }
  return false;
}

bool is_exotic_class(std::string_view name) {
  return name.starts_with(array_destructor) ||
         has_class(name, {"codecvt", "collate", "messages", "money", "time_get", "time_put",
                          "__time_get"});
}

}  // namespace

bool is_stream_code(std::string_view name) {
  return is_exotic_class(name) ||
         has_class(name, {"basic_streambuf", "basic_stringbuf", "basic_filebuf", "basic_ios",
                          "basic_istream", "basic_ostream", "basic_stringstream",
                          "basic_istringstream", "basic_ostringstream", "__stdinbuf", "__stdoutbuf",
                          "ios_base", "locale", "ctype", "num_get", "num_put", "numpunct"});
}

bool is_exotic_stream_code(std::string_view name) {
  return is_exotic_class(name) || name.find("<wchar_t") != std::string_view::npos;
}

bool parses_numbers(std::string_view name) { return has_class(name, {"num_get"}); }

bool starts_input(std::string_view name) {
  return has_class(name, {"basic_istream"}) && name.find("::sentry") != std::string_view::npos;
}

}  // namespace ferry
