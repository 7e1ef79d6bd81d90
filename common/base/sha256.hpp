// SHA-256, which names modules and compiled code.
#pragma once

#include <string>
#include <string_view>

namespace ferry {

/// The digest as 64 lower-case hexadecimal digits.
std::string sha256(std::string_view content);

}  // namespace ferry
