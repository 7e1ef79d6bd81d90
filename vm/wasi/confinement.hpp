// Resolves a guest's path without ever leaving the folder that it starts from.
//
// The walk opens one component at a time and never lets the kernel follow a link or "..", so it
// holds even while others rename things. openat2 does the same, but many devices' kernels lack it.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/descriptor.hpp"

namespace ferry::wasi {

/// What a call does with the last component of a path.
enum class LastComponent : uint8_t {
  followed,      ///< Looks it up, and follows a symbolic link.
  not_followed,  ///< Looks it up.
  changed,       ///< Creates, renames or removes it, which never follows a link.
};

/// From WASI's lookup flags.
inline LastComponent lookup_mode(uint32_t flags) {
  return flags & 1 ? LastComponent::followed : LastComponent::not_followed;
}

/// For an *at system call, which must be told not to follow a link.
struct ResolvedPath {
  Descriptor parent;
  std::string name;
};

/// Throws Failure: not_capable for a path that is absolute or leads out of `folder`.
ResolvedPath resolve_beneath(int folder, std::string path, LastComponent last);

}  // namespace ferry::wasi
