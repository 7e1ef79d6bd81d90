// Resolves a guest's path without ever leaving what was shared with it.
//
// The walk opens one component at a time and never lets the kernel follow a link or "..", so it
// holds even while others rename things. openat2 does the same, but many devices' kernels lack it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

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

/// A folder that a walk has reached, and the way back from it.
struct Folder {
  std::shared_ptr<const Folder> parent;
  /// As the guest names it, with no slash at the end. The root's is empty.
  std::string path;
  /// Null for a bare folder, which is not shared but lies on the way to something that is.
  std::shared_ptr<const Descriptor> descriptor;
  bool read_only = false;
};
using FolderPointer = std::shared_ptr<const Folder>;

/// A folder or a single file of the host, and its place among the guest's paths.
struct Share {
  enum class Kind : uint8_t { folder, file, device };

  Kind kind = Kind::folder;
  bool read_only = false;
  std::string guest_path;  ///< As Folder::path.
  std::string host_path;   ///< Absolute, and without links.
  /// The folder, or the one that holds the file. Null if `host_path` can be trusted to stay.
  std::shared_ptr<const Descriptor> descriptor;
  /// If set, the path with its links, which the host follows anew at each look-up.
  std::string linked_path = {};
};

/// For an *at system call, which must be told not to follow a link.
struct ResolvedPath {
  int parent() const;
  bool is_bare() const { return single == nullptr && !folder->descriptor; }
  bool read_only() const { return single != nullptr ? single->read_only : folder->read_only; }
  /// Without the slashes that may end the name of a folder to be changed. They would follow a link.
  std::string plain_name() const { return name.substr(0, name.find('/', 1)); }
  /// Where the guest finds it, as Folder::path.
  std::string guest_path() const;

  FolderPointer folder;
  std::string name;
  /// Set if it is a file that was shared on its own.
  const Share* single = nullptr;
};

/// Thrown for a path that leads to nothing shared.
struct Outside {
  std::string guest_path;
};

/// Whether `path` is `folder` or lies beneath it. Both are as Folder::path.
bool is_within(std::string_view path, std::string_view folder);

/// WASI's way. Throws Failure: not_capable for a path that is absolute or leads out of `start`.
ResolvedPath resolve_beneath(const FolderPointer& start, std::string path, LastComponent last);

/// POSIX's way, with the shares as mounts: a path, or a link, may lead from one into another.
/// Throws Failure and Outside.
ResolvedPath resolve_among(const std::vector<Share>& shares, const FolderPointer& start,
                           std::string path, LastComponent last);

}  // namespace ferry::wasi
