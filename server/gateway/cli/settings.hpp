// The syntax of the server's configuration file: NAME = VALUE on each line, and comments.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry {

struct Setting {
  /// With hyphens for its underscores.
  std::string name;
  /// Several for a list, or for a name that is on several lines. None is empty.
  std::vector<std::string> values;

  bool operator==(const Setting&) const = default;
};

/// Throws Error, which names the line but shows no value, for that may hold a password.
std::vector<Setting> parse_settings(std::string_view text);

}  // namespace ferry
