// Resolves a guest's path without ever leaving what was shared with it.
#include "vm/wasi/confinement.hpp"

#include <fcntl.h>

#include <climits>
#include <cstdlib>
#include <optional>

#include "vm/wasi/failure.hpp"

namespace ferry::wasi {
namespace {

constexpr int max_links = 40;

std::optional<std::string> link_target(const Folder& folder, const std::string& name) {
  if (!folder.descriptor) return std::nullopt;
  char target[PATH_MAX];
  const ssize_t size = ::readlinkat(folder.descriptor->get(), name.c_str(), target, sizeof target);
  if (size < 0) return std::nullopt;
  return std::string(target, static_cast<size_t>(size));
}

/// Null with errno if it cannot.
std::shared_ptr<const Descriptor> enter(const Folder& folder, const std::string& name) {
  if (!folder.descriptor) return nullptr;
  const int entered = ::openat(folder.descriptor->get(), name.c_str(),
                               O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  return entered < 0 ? nullptr : std::make_shared<const Descriptor>(entered);
}

std::string followed(const std::string& host_path) {
  char real[PATH_MAX];
  if (::realpath(host_path.c_str(), real) == nullptr) throw Failure{errno};
  return real;
}

/// What the shares make of one path.
struct Mount {
  const Share* share = nullptr;  ///< The last one that has this very path.
  bool leads_to_share = false;
};

Mount mount_at(const std::vector<Share>& shares, const std::string& path) {
  Mount mount;
  for (const Share& share : shares) {
    if (share.guest_path == path) mount.share = &share;
    if (is_within(share.guest_path, path)) mount.leads_to_share = true;
  }
  return mount;
}

/// Without `shares`, it stays beneath `start`.
ResolvedPath walk(const std::vector<Share>* shares, const FolderPointer& start, std::string path,
                  LastComponent last) {
  FolderPointer at = start;
  for (int links = 0;;) {
    require(!path.empty(), ENOENT);
    const std::string name = path.substr(0, path.find('/'));
    const size_t next = path.find_first_not_of('/', name.size());
    // In a look-up, "name/" is "name/.": the kernel would follow a link there, so we must.
    const bool is_last =
        name.size() == path.size() || (next == std::string::npos && last == LastComponent::changed);

    if (name.empty()) {
      require(shares != nullptr, not_capable);
      while (at->parent) at = at->parent;
    } else if (name == "..") {
      require(shares != nullptr || at != start, not_capable);
      if (at->parent) at = at->parent;
    } else if (name != ".") {
      Folder child{at, at->path + '/' + name, nullptr, at->read_only};
      require(child.path.size() < PATH_MAX, ENAMETOOLONG);
      const Mount mount = shares != nullptr ? mount_at(*shares, child.path) : Mount{};
      if (const Share* share = mount.share;
          share != nullptr && share->kind != Share::Kind::folder) {
        require(name.size() == path.size(), ENOTDIR);
        if (!share->linked_path.empty()) return {at, followed(share->linked_path), share};
        const size_t name_start = share->descriptor ? share->host_path.rfind('/') + 1 : 0;
        return {at, share->host_path.substr(name_start), share};
      } else if (share != nullptr) {
        child.descriptor = share->descriptor;
        child.read_only = share->read_only;
      } else if (mount.leads_to_share) {
        child.descriptor = enter(*at, name);
      } else {
        if (!at->descriptor) throw Outside{at->path + '/' + path};
        const bool follows = !is_last || last == LastComponent::followed;
        if (const auto target = follows ? link_target(*at, name) : std::nullopt) {
          require(++links <= max_links, ELOOP);
          path.replace(0, name.size(), *target);
          continue;
        }
        if (is_last) return {at, path};
        child.descriptor = enter(*at, name);
        require(child.descriptor != nullptr, errno);
      }
      at = std::make_shared<const Folder>(std::move(child));
    }
    if (next == std::string::npos) return {at, "."};
    path.erase(0, next);
  }
}

}  // namespace

int ResolvedPath::parent() const {
  const auto& descriptor = single != nullptr ? single->descriptor : folder->descriptor;
  return descriptor ? descriptor->get() : -1;
}

std::string ResolvedPath::guest_path() const {
  if (single != nullptr) return single->guest_path;
  return name == "." ? folder->path : folder->path + '/' + name;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

ResolvedPath resolve_beneath(const FolderPointer& start, std::string path, LastComponent last) {
  return walk(nullptr, start, std::move(path), last);
}

ResolvedPath resolve_among(const std::vector<Share>& shares, const FolderPointer& start,
                           std::string path, LastComponent last) {
  return walk(&shares, start, std::move(path), last);
}

}  // namespace ferry::wasi
