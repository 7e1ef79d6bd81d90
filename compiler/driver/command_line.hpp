// Sorts the arguments of `ferry cc` into sources, flags for the compiler and input for the linker.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::cc {

using Arguments = std::vector<std::string>;

/// What is linked without -o. Configure scripts look for this name.
inline constexpr const char* default_product = "a.out";

/// What the link step makes: by default, under -shared, and under -r.
enum class Product : uint8_t { module, shared_library, object };

struct Source {
  std::string path;
  std::string language;  ///< From -x, or empty to go by the suffix.
  size_t position = 0;   ///< Its place in `link`, where its object file goes.

  bool is_cpp() const;
  bool is_assembly() const;
};

struct CommandLine {
  Arguments compile;
  /// Files, `-lNAME`, `-LFOLDER`, clang's flags for linking, and `-Xlinker` before any other word.
  Arguments link;
  std::vector<Source> sources;
  Arguments system_folders;
  std::string output;  ///< Empty without -o.
  /// The makefile of dependencies that -MF names. Empty without it.
  std::string dependency_file;
  Product product = Product::module;
  bool links = true;  ///< False with -c, -S, -E and the like.
  bool has_inputs = false;
  bool asks_linker = false;  ///< With -Wl,--version and the like.
  bool openmp = true;
  bool debug = false;

  /// Whether any of these is among the flags for the compiler.
  bool has_flag(std::initializer_list<std::string_view> names) const;
};

/// Throws Error for a flag that lacks its value or cannot be honoured.
CommandLine parse_command_line(std::span<const std::string> given);

}  // namespace ferry::cc
