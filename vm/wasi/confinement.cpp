// Resolves a guest's path without ever leaving the folder that it starts from.
#include "vm/wasi/confinement.hpp"

#include <fcntl.h>

#include <climits>
#include <optional>
#include <vector>

#include "vm/wasi/failure.hpp"

namespace ferry::wasi {
namespace {

constexpr int max_links = 40;

std::optional<std::string> link_target(int folder, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = ::readlinkat(folder, name.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  target.resize(static_cast<size_t>(size));
  return target;
}

Descriptor enter(int folder, const char* name) {
  return Descriptor(checked(::openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
}

}  // namespace

ResolvedPath resolve_beneath(int folder, std::string path, LastComponent last) {
  std::vector<Descriptor> trail;
  trail.emplace_back(checked(::fcntl(folder, F_DUPFD_CLOEXEC, 0)));
  for (int links = 0;;) {
    require(!path.empty(), ENOENT);
    require(path.front() != '/', not_capable);
    const std::string name = path.substr(0, path.find('/'));
    const size_t next = path.find_first_not_of('/', name.size());
    // In a look-up, "name/" is "name/.": the kernel would follow a link there, so we must.
    const bool is_last =
        name.size() == path.size() || (next == std::string::npos && last == LastComponent::changed);
    const int parent = trail.back().get();

    if (name == "..") {
      require(trail.size() > 1, not_capable);
      trail.pop_back();
    } else if (name != ".") {
      const bool follows = !is_last || last == LastComponent::followed;
      if (const auto target = follows ? link_target(parent, name) : std::nullopt) {
        require(++links <= max_links, ELOOP);
        path.replace(0, name.size(), *target);
        continue;
      }
      if (is_last) return {std::move(trail.back()), path};
      trail.push_back(enter(parent, name.c_str()));
    }
    if (next == std::string::npos) return {std::move(trail.back()), "."};
    path.erase(0, next);
  }
}

}  // namespace ferry::wasi
