// Arguments of the form @FILE, in which build tools pass long command lines.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace ferry::cc {

/// Replaces each by the words in its file, as gcc does. Throws Error if one cannot be read.
std::vector<std::string> expand_response_files(std::span<const std::string> arguments);

}  // namespace ferry::cc
