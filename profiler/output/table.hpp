// A profile as text for people.
#pragma once

#include <string>

#include "common/protocol/profile/profile.hpp"

namespace ferry {

/// A row for each candidate, then what each would carry, then why the others stay on the device.
/// Functions that are offloadable but not candidates are only counted, unless `all` is set.
std::string to_table(const Profile& profile, const Module& module, bool all);

}  // namespace ferry
