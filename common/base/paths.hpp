// Where Ferry's programs find one another, in a build tree and in an installation alike.
#pragma once

#include <filesystem>
#include <string_view>

namespace ferry {

/// A command in bin/, such as "ferry-serve".
std::filesystem::path command_path(std::string_view name);

/// A file in lib/ferry/, such as "ferry-worker".
std::filesystem::path private_path(std::string_view name);

}  // namespace ferry
