// WASI's calls that open, create, link, rename and remove by path.
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "vm/wasi/binding.hpp"

namespace ferry::wasi {
namespace {

namespace open_flags {
constexpr uint32_t create = 1;
constexpr uint32_t directory = 2;
constexpr uint32_t exclusive = 4;
constexpr uint32_t truncate = 8;
constexpr uint32_t all = 15;
}  // namespace open_flags

int host_open_flags(uint32_t how, Rights wanted, uint32_t flags) {
  constexpr Rights writing = rights::write | rights::allocate | rights::set_size;
  const bool reads = wanted & (rights::read | rights::read_directory);
  const bool writes = (wanted & writing) && !(how & open_flags::directory);
  int host = O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK;
  if (writes) host |= reads ? O_RDWR : O_WRONLY;
  if (how & open_flags::create) host |= O_CREAT;
  if (how & open_flags::directory) host |= O_DIRECTORY;
  if (how & open_flags::exclusive) host |= O_EXCL;
  if (how & open_flags::truncate) host |= O_TRUNC;
  if (flags & fd_flags::append) host |= O_APPEND;
  if (flags & fd_flags::data_sync) host |= O_DSYNC;
  if (flags & (fd_flags::sync | fd_flags::read_sync)) host |= O_SYNC;
  return host;
}

bool is_pipe(const ResolvedPath& path) {
  struct stat status = {};
  return ::fstatat(path.parent.get(), path.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISFIFO(status.st_mode);
}

/// The writer of a named pipe waits for a reader. It does so here, where it can be stopped.
Descriptor open_or_wait(Call& call, const ResolvedPath& path, int host_flags, bool may_wait) {
  constexpr uint64_t retry_nanoseconds = 10'000'000;
  for (std::vector<pollfd> nothing;; call.wait(nothing, retry_nanoseconds)) {
    Descriptor opened(::openat(path.parent.get(), path.name.c_str(), host_flags, 0666));
    if (opened) return opened;
    const int error = errno;
    require(error == ENXIO && may_wait && is_pipe(path), error);
  }
}

void path_open(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t path_size,
               uint32_t how, Rights wanted, Rights inherited, uint32_t flags, Address result) {
  require(how <= open_flags::all && flags <= fd_flags::all, EINVAL);
  const bool creates = how & open_flags::create;
  require(!creates || !(how & open_flags::directory), EINVAL);
  const Rights needed = rights::open | (creates ? rights::create_file : 0) |
                        (how & open_flags::truncate ? rights::path_set_size : 0);
  const LastComponent last =
      creates && (how & open_flags::exclusive) ? LastComponent::changed : lookup_mode(lookup);
  const ResolvedPath resolved = call.resolve(fd, needed, path, path_size, last);
  const Rights allowed = call.file(fd)->inherited_rights;
  OpenFile file(open_or_wait(call, resolved, host_open_flags(how, wanted & allowed, flags),
                             !(flags & fd_flags::nonblocking)),
                wanted & allowed);
  if (file.type == FileType::directory) file.inherited_rights = inherited & allowed;
  file.flags = static_cast<uint16_t>(flags);
  call.store(result, call.state().files.add(std::move(file)));
}

void path_create_directory(Call& call, uint32_t fd, Address path, uint32_t size) {
  const ResolvedPath at = call.resolve(fd, rights::create_directory, path, size);
  checked(::mkdirat(at.parent.get(), at.name.c_str(), 0777));
}

void path_remove_directory(Call& call, uint32_t fd, Address path, uint32_t size) {
  const ResolvedPath at = call.resolve(fd, rights::remove_directory, path, size);
  checked(::unlinkat(at.parent.get(), at.name.c_str(), AT_REMOVEDIR));
}

void path_unlink_file(Call& call, uint32_t fd, Address path, uint32_t size) {
  const ResolvedPath at = call.resolve(fd, rights::unlink_file, path, size);
  checked(::unlinkat(at.parent.get(), at.name.c_str(), 0));
}

void path_rename(Call& call, uint32_t old_fd, Address old_path, uint32_t old_size, uint32_t new_fd,
                 Address new_path, uint32_t new_size) {
  const ResolvedPath from = call.resolve(old_fd, rights::rename_source, old_path, old_size);
  const ResolvedPath to = call.resolve(new_fd, rights::rename_target, new_path, new_size);
  checked(::renameat(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str()));
}

void path_link(Call& call, uint32_t old_fd, uint32_t lookup, Address old_path, uint32_t old_size,
               uint32_t new_fd, Address new_path, uint32_t new_size) {
  const ResolvedPath from =
      call.resolve(old_fd, rights::link_source, old_path, old_size, lookup_mode(lookup));
  const ResolvedPath to = call.resolve(new_fd, rights::link_target, new_path, new_size);
  checked(::linkat(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str(), 0));
}

void path_symlink(Call& call, Address target, uint32_t target_size, uint32_t fd, Address path,
                  uint32_t size) {
  const std::string text = call.path(target, target_size);
  // The guest could not follow such a link, but a program on the host would.
  require(!text.starts_with('/'), EPERM);
  const ResolvedPath at = call.resolve(fd, rights::symlink, path, size);
  checked(::symlinkat(text.c_str(), at.parent.get(), at.name.c_str()));
}

void path_readlink(Call& call, uint32_t fd, Address path, uint32_t size, Address buffer,
                   uint32_t capacity, Address result) {
  const ResolvedPath at =
      call.resolve(fd, rights::read_link, path, size, LastComponent::not_followed);
  auto* text = reinterpret_cast<char*>(call.output(buffer, capacity).data());
  const ssize_t used = checked(::readlinkat(at.parent.get(), at.name.c_str(), text, capacity));
  call.store(result, static_cast<uint32_t>(used));
}

}  // namespace

std::span<const Binding> path_calls() {
  static constexpr Binding calls[] = {
      FERRY_WASI_BINDING(path_open),
      FERRY_WASI_BINDING(path_create_directory),
      FERRY_WASI_BINDING(path_remove_directory),
      FERRY_WASI_BINDING(path_unlink_file),
      FERRY_WASI_BINDING(path_rename),
      FERRY_WASI_BINDING(path_link),
      FERRY_WASI_BINDING(path_symlink),
      FERRY_WASI_BINDING(path_readlink),
  };
  return calls;
}

}  // namespace ferry::wasi
