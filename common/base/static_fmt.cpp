// The compiled part of fmt, of which Debian has no static library. Linking libfmt.so would load
// libstdc++.so too, and double the time that `ferry run` takes to start.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace ferry::cli {

// Taking the addresses makes the compiler emit these inline functions for the other files to call.
[[gnu::used]] auto* const vformat =
    static_cast<std::string (*)(fmt::string_view, fmt::format_args)>(fmt::vformat);
[[gnu::used]] auto* const vprint =
    static_cast<void (*)(std::FILE*, fmt::string_view, fmt::format_args)>(fmt::vprint);

}  // namespace ferry::cli
