// The calls of ferry.posix.v1 for modes, owners and file systems. An empty path means the
// descriptor.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "vm/wasi/binding.hpp"

namespace ferry::wasi {
namespace {

struct Time {
  int64_t seconds;
  int64_t nanoseconds;
};

/// The guest's struct stat, without the reserved bytes at its end. Its modes are Linux's.
struct FullStatus {
  uint64_t device;
  uint64_t inode;
  uint64_t links;
  uint32_t mode;
  uint32_t owner;
  uint32_t group;
  uint32_t padding;
  uint64_t special_device;
  int64_t size;
  int64_t block_size;
  int64_t blocks;
  Time accessed;
  Time modified;
  Time changed;
};
static_assert(sizeof(FullStatus) == 120);

void status_get(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t size,
                Address result) {
  const struct stat status =
      size == 0 ? status_of(*call.file(fd, rights::status))
                : status_of(call.resolve(fd, rights::path_status, path, size, lookup_mode(lookup)));
  const auto time = [](timespec host) { return Time{host.tv_sec, host.tv_nsec}; };
  call.store(result, FullStatus{status.st_dev, status.st_ino, status.st_nlink, status.st_mode,
                                status.st_uid, status.st_gid, 0, status.st_rdev, status.st_size,
                                status.st_blksize, status.st_blocks, time(status.st_atim),
                                time(status.st_mtim), time(status.st_ctim)});
}

void access_check(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t size,
                  int32_t wanted) {
  static_assert(X_OK == 1 && W_OK == 2 && R_OK == 4);
  require((wanted & ~(R_OK | W_OK | X_OK)) == 0, EINVAL);
  const ResolvedPath at = call.resolve(fd, rights::path_status, path, size, lookup_mode(lookup));
  if (at.is_bare()) return require((wanted & ~X_OK) == 0, EACCES);
  checked(::faccessat(at.parent(), at.name.c_str(), wanted, AT_EACCESS | AT_SYMLINK_NOFOLLOW));
  require(!(wanted & W_OK) || !at.read_only(), EROFS);
}

int changeable(Call& call, uint32_t fd) {
  const auto file = call.file(fd);
  require(file->is_changeable, EPERM);
  return file->descriptor.get();
}

void mode_set(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t size,
              uint32_t mode) {
  // A guest must not leave a program that runs with the user's rights. On a folder the bits are
  // harmless.
  const bool is_privileged = mode & (S_ISUID | S_ISGID);
  mode &= ALLPERMS;
  if (size == 0) {
    require(!is_privileged || call.file(fd)->type == FileType::directory, EPERM);
    checked(::fchmod(changeable(call, fd), mode));
    return;
  }
  const ResolvedPath at = call.resolve(fd, rights::path_set_times, path, size, lookup_mode(lookup));
  if (!is_privileged) {
    checked(::fchmodat(at.parent(), at.name.c_str(), mode, AT_SYMLINK_NOFOLLOW));
    return;
  }
  const Descriptor folder(
      ::openat(at.parent(), at.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  require(static_cast<bool>(folder), errno == ENOTDIR ? EPERM : errno);
  checked(::fchmod(folder.get(), mode));
}

void owner_set(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t size,
               uint32_t owner, uint32_t group) {
  if (size == 0) {
    checked(::fchown(changeable(call, fd), owner, group));
    return;
  }
  const ResolvedPath at = call.resolve(fd, rights::path_set_times, path, size, lookup_mode(lookup));
  checked(::fchownat(at.parent(), at.name.c_str(), owner, group, AT_SYMLINK_NOFOLLOW));
}

/// Stores the numbers of struct statvfs in their order, in 64 bits each.
void file_system_get(Call& call, uint32_t fd, Address path, uint32_t size, Address result) {
  struct statvfs system = {};
  if (size == 0) {
    checked(::fstatvfs(call.file(fd, rights::status)->descriptor.get(), &system));
  } else {
    const ResolvedPath at =
        call.resolve(fd, rights::path_status, path, size, LastComponent::followed);
    require(!at.is_bare(), EACCES);
    const Descriptor file(
        checked(::openat(at.parent(), at.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)));
    checked(::fstatvfs(file.get(), &system));
    if (at.read_only()) system.f_flag |= ST_RDONLY;
  }
  call.store(result, std::array<uint64_t, 11>{system.f_bsize, system.f_frsize, system.f_blocks,
                                              system.f_bfree, system.f_bavail, system.f_files,
                                              system.f_ffree, system.f_favail, system.f_fsid,
                                              system.f_flag, system.f_namemax});
}

/// For the file system of `fd`, or else for those of all that the guest can write.
void file_system_sync(Call& call, uint32_t fd) {
  if (fd != working_folder_descriptor) {
    const auto file = call.file(fd);
    checked(call.unlocked([&] { return ::syncfs(file->descriptor.get()); }));
    return;
  }
  for (const Share& share : call.state().shares.all()) {
    if (share.read_only || !share.descriptor) continue;
    const Descriptor folder(::openat(share.descriptor->get(), ".", O_RDONLY | O_CLOEXEC));
    call.unlocked([&] { return ::syncfs(folder.get()); });
  }
}

}  // namespace

std::span<const Binding> attribute_calls() {
  static constexpr Binding calls[] = {
      FERRY_WASI_BINDING(status_get),      FERRY_WASI_BINDING(access_check),
      FERRY_WASI_BINDING(mode_set),        FERRY_WASI_BINDING(owner_set),
      FERRY_WASI_BINDING(file_system_get), FERRY_WASI_BINDING(file_system_sync),
  };
  return calls;
}

}  // namespace ferry::wasi
