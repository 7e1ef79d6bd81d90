// The calls that open, create, link, rename and remove by path, and those for the working folder.
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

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

constexpr mode_t everyone_reads_and_writes = 0666;

bool opens_for_writing(uint32_t how, Rights wanted) {
  // Some libraries ask for a file's lesser rights on a folder too.
  const Rights lesser = how & open_flags::directory ? 0 : rights::allocate | rights::set_size;
  return wanted & (rights::write | lesser);
}

int host_open_flags(uint32_t how, Rights wanted, uint32_t flags) {
  const bool reads = wanted & (rights::read | rights::read_directory);
  int host = O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK;
  if (opens_for_writing(how, wanted)) host |= reads ? O_RDWR : O_WRONLY;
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
  return ::fstatat(path.parent(), path.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISFIFO(status.st_mode);
}

mode_t creation_mode(Call& call, uint32_t mode) {
  require(!(mode & (S_ISUID | S_ISGID)), EPERM);
  return mode & ALLPERMS & ~call.state().creation_mask.value_or(0);
}

/// The only other way to learn it is to change it, under the process's other threads.
mode_t host_creation_mask() {
  constexpr std::string_view label = "Umask:";
  char text[256] = {};
  const Descriptor status(::open("/proc/self/status", O_RDONLY | O_CLOEXEC));
  const char* line =
      ::read(status.get(), text, sizeof text - 1) > 0 ? std::strstr(text, label.data()) : nullptr;
  if (line == nullptr) return S_IWGRP | S_IWOTH;
  return static_cast<mode_t>(std::strtol(line + label.size(), nullptr, 8));
}

/// Gives a new file those bits of `mode` that the host's umask took, and the guest's did not.
void restore_mode(Call& call, const ResolvedPath& at, mode_t mode) {
  if (!call.state().creation_mask) return;
  const mode_t made = status_of(at).st_mode;
  if ((mode & ~made) == 0) return;
  // A default ACL, or a file system without modes, may have taken others, or refuse the change.
  const mode_t taken = mode & ~made & host_creation_mask();
  if (taken == 0) return;
  ::fchmodat(at.parent(), at.name.c_str(), (made & ALLPERMS) | taken, AT_SYMLINK_NOFOLLOW);
}

/// The writer of a named pipe waits for a reader. It does so here, where it can be stopped.
Descriptor open_or_wait(Call& call, const ResolvedPath& path, int host_flags, mode_t mode,
                        bool may_wait) {
  constexpr uint64_t retry_nanoseconds = 10'000'000;
  if ((host_flags & O_CREAT) && call.state().creation_mask) {
    if (Descriptor made{::openat(path.parent(), path.name.c_str(), host_flags | O_EXCL, mode)}) {
      restore_mode(call, path, mode);
      return made;
    }
  }
  for (std::vector<pollfd> nothing;; call.wait(nothing, retry_nanoseconds)) {
    Descriptor opened(::openat(path.parent(), path.name.c_str(), host_flags, mode));
    if (opened) return opened;
    const int error = errno;
    require(error == ENXIO && may_wait && is_pipe(path), error);
  }
}

/// The folder that `at` names.
FolderPointer folder_named(const ResolvedPath& at, int opened) {
  if (at.name == ".") return at.folder;
  auto copy = std::make_shared<const Descriptor>(checked(::fcntl(opened, F_DUPFD_CLOEXEC, 0)));
  return std::make_shared<const Folder>(
      Folder{at.folder, at.guest_path(), std::move(copy), at.read_only()});
}

void open_with_mode(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t path_size,
                    uint32_t how, Rights wanted, Rights inherited, uint32_t flags, uint32_t mode,
                    Address result) {
  require(how <= open_flags::all && flags <= fd_flags::all, EINVAL);
  const bool creates = how & open_flags::create;
  require(!creates || !(how & open_flags::directory), EINVAL);
  const Rights allowed =
      call.state().files.is_posix ? rights::all : call.file(fd)->inherited_rights;
  wanted &= allowed;
  const Rights needed = rights::open | (creates ? rights::create_file : 0) |
                        (how & open_flags::truncate ? rights::path_set_size : 0) |
                        (opens_for_writing(how, wanted) ? rights::write : 0);
  const LastComponent last =
      creates && (how & open_flags::exclusive) ? LastComponent::changed : lookup_mode(lookup);
  const ResolvedPath at = call.resolve(fd, needed, path, path_size, last);
  int host_flags = host_open_flags(how, wanted, flags);
  // A device that has been unplugged must not be replaced by a plain file.
  if (at.single != nullptr && !(host_flags & O_EXCL)) host_flags &= ~O_CREAT;
  require(at.single == nullptr || !creates || !(host_flags & O_EXCL), EEXIST);
  OpenFile file(open_or_wait(call, at, host_flags, creates ? creation_mode(call, mode) : 0,
                             !(flags & fd_flags::nonblocking)),
                wanted);
  file.is_changeable = !at.read_only() && at.single == nullptr;
  if (!file.is_changeable) file.rights &= ~rights::set_times;
  file.is_in_read_only_folder = at.read_only();
  if (file.type == FileType::directory) {
    require(at.single == nullptr, EISDIR);
    file.inherited_rights = inherited & allowed;
    file.folder = folder_named(at, file.descriptor.get());
  }
  file.flags = static_cast<uint16_t>(flags);
  call.store(result, call.state().files.add(std::move(file)));
}

void path_open(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t path_size,
               uint32_t how, Rights wanted, Rights inherited, uint32_t flags, Address result) {
  open_with_mode(call, fd, lookup, path, path_size, how, wanted, inherited, flags,
                 everyone_reads_and_writes, result);
}

void folder_create(Call& call, uint32_t fd, Address path, uint32_t size, uint32_t wanted) {
  const ResolvedPath at = call.resolve(fd, rights::create_directory, path, size);
  require(at.single == nullptr, EEXIST);
  // Linux ignores these bits here.
  const mode_t mode = creation_mode(call, wanted & ~uint32_t{S_ISUID | S_ISGID});
  checked(::mkdirat(at.parent(), at.name.c_str(), mode));
  restore_mode(call, {at.folder, at.plain_name()}, mode);
}

void path_create_directory(Call& call, uint32_t fd, Address path, uint32_t size) {
  folder_create(call, fd, path, size, ACCESSPERMS);
}

void named_pipe_create(Call& call, uint32_t fd, Address path, uint32_t size, uint32_t wanted) {
  const ResolvedPath at = call.resolve(fd, rights::create_file, path, size);
  require(at.single == nullptr, EEXIST);
  const mode_t mode = creation_mode(call, wanted);
  checked(::mkfifoat(at.parent(), at.name.c_str(), mode));
  restore_mode(call, at, mode);
}

void path_remove_directory(Call& call, uint32_t fd, Address path, uint32_t size) {
  const ResolvedPath at = call.resolve(fd, rights::remove_directory, path, size);
  checked(::unlinkat(at.parent(), at.name.c_str(), AT_REMOVEDIR));
}

void path_unlink_file(Call& call, uint32_t fd, Address path, uint32_t size) {
  const ResolvedPath at = call.resolve(fd, rights::unlink_file, path, size);
  checked(::unlinkat(at.parent(), at.name.c_str(), 0));
}

void path_rename(Call& call, uint32_t old_fd, Address old_path, uint32_t old_size, uint32_t new_fd,
                 Address new_path, uint32_t new_size) {
  const ResolvedPath from = call.resolve(old_fd, rights::rename_source, old_path, old_size);
  const ResolvedPath to = call.resolve(new_fd, rights::rename_target, new_path, new_size);
  checked(::renameat(from.parent(), from.name.c_str(), to.parent(), to.name.c_str()));
}

void path_link(Call& call, uint32_t old_fd, uint32_t lookup, Address old_path, uint32_t old_size,
               uint32_t new_fd, Address new_path, uint32_t new_size) {
  const ResolvedPath from =
      call.resolve(old_fd, rights::link_source, old_path, old_size, lookup_mode(lookup));
  const ResolvedPath to = call.resolve(new_fd, rights::link_target, new_path, new_size);
  require(to.single == nullptr, EEXIST);
  checked(::linkat(from.parent(), from.name.c_str(), to.parent(), to.name.c_str(), 0));
}

void path_symlink(Call& call, Address target, uint32_t target_size, uint32_t fd, Address path,
                  uint32_t size) {
  const std::string text = call.path(target, target_size);
  // To a program on the host, such a link could name any file.
  require(!text.starts_with('/'), EPERM);
  const ResolvedPath at = call.resolve(fd, rights::symlink, path, size);
  require(at.single == nullptr, EEXIST);
  checked(::symlinkat(text.c_str(), at.parent(), at.name.c_str()));
}

void path_readlink(Call& call, uint32_t fd, Address path, uint32_t size, Address buffer,
                   uint32_t capacity, Address result) {
  const ResolvedPath at =
      call.resolve(fd, rights::read_link, path, size, LastComponent::not_followed);
  auto* text = reinterpret_cast<char*>(call.output(buffer, capacity).data());
  const ssize_t used = checked(::readlinkat(at.parent(), at.name.c_str(), text, capacity));
  call.store(result, static_cast<uint32_t>(used));
}

void creation_mask_swap(Call& call, uint32_t mask, Address result) {
  std::optional<mode_t>& own = call.state().creation_mask;
  call.store<uint32_t>(result, own ? *own : host_creation_mask());
  own = mask & ACCESSPERMS;
}

void working_folder_set(Call& call, uint32_t fd, Address path, uint32_t size) {
  const ResolvedPath at =
      call.resolve(fd, rights::path_status, path, size, LastComponent::followed);
  require(at.single == nullptr, ENOTDIR);
  Descriptor folder;
  if (!at.is_bare()) {
    folder = Descriptor(checked(
        ::openat(at.parent(), at.name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
    checked(::faccessat(folder.get(), ".", X_OK, AT_EACCESS));
  }
  call.state().shares.working_folder = folder_named(at, folder.get());
}

/// The absolute path of a file that exists, without links.
void real_path_get(Call& call, Address path, uint32_t size, Address buffer, uint32_t capacity) {
  const ResolvedPath at = call.resolve(working_folder_descriptor, rights::path_status, path, size,
                                       LastComponent::followed);
  const struct stat status = status_of(at);
  const std::string real = at.guest_path().empty() ? "/" : at.guest_path();
  // The working folder's path is the one by which it was entered, and may have been renamed since.
  try {
    const struct stat named = status_of(
        resolve_among(call.state().shares.all(), at.folder, real, LastComponent::not_followed));
    require(named.st_dev == status.st_dev && named.st_ino == status.st_ino, ENOENT);
  } catch (const Outside&) {
    throw Failure{ENOENT};
  }
  call.store_text(buffer, capacity, real);
}

}  // namespace

std::span<const Binding> posix_path_calls() {
  static constexpr Binding calls[] = {
      FERRY_WASI_BINDING(open_with_mode),     FERRY_WASI_BINDING(folder_create),
      FERRY_WASI_BINDING(named_pipe_create),  FERRY_WASI_BINDING(creation_mask_swap),
      FERRY_WASI_BINDING(working_folder_set), FERRY_WASI_BINDING(real_path_get),
  };
  return calls;
}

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
