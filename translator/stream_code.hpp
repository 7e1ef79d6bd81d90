// Knows the C++ library's streams and locales by their names, which are most of a small C++ module.
// A wrong answer costs only time.
#pragma once

#include <string_view>

namespace ferry {

/// Whether the name is that of a member of libc++'s streams or locales, or of what destroys them.
bool is_stream_code(std::string_view name);

/// Of stream code: whether it is for wide characters, money, dates, catalogues, collation or the
/// end of the program.
bool is_exotic_stream_code(std::string_view name);

/// Of stream code: whether it parses numbers, which it does only for code that `starts_input`.
bool parses_numbers(std::string_view name);
bool starts_input(std::string_view name);

}  // namespace ferry
