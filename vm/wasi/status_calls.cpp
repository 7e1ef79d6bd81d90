// WASI's calls that read and set a file's size and times, and that list a folder.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "vm/wasi/binding.hpp"
#include "vm/wasi/clock.hpp"

namespace ferry::wasi {
namespace {

FileStatus to_guest(const struct stat& status) {
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .type = file_type(status.st_mode),
          .links = status.st_nlink,
          .size = static_cast<uint64_t>(status.st_size),
          .accessed = to_nanoseconds(status.st_atim),
          .modified = to_nanoseconds(status.st_mtim),
          .changed = to_nanoseconds(status.st_ctim)};
}

/// `flags` has two bits for each time: "set it to this" and "set it to now".
std::array<timespec, 2> to_host_times(uint64_t accessed, uint64_t modified, uint32_t flags) {
  const auto convert = [](uint64_t time, uint32_t choice) {
    require(choice < 3, EINVAL);
    const timespec choices[] = {{0, UTIME_OMIT}, to_timespec(time), {0, UTIME_NOW}};
    return choices[choice];
  };
  return {convert(accessed, flags & 3), convert(modified, flags >> 2)};
}

void fd_filestat_get(Call& call, uint32_t fd, Address result) {
  call.store(result, to_guest(status_of(*call.file(fd, rights::status))));
}

void path_filestat_get(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t size,
                       Address result) {
  const ResolvedPath at = call.resolve(fd, rights::path_status, path, size, lookup_mode(lookup));
  call.store(result, to_guest(status_of(at)));
}

void fd_filestat_set_size(Call& call, uint32_t fd, int64_t size) {
  checked(::ftruncate(call.file(fd, rights::set_size)->descriptor.get(), size));
}

void fd_filestat_set_times(Call& call, uint32_t fd, uint64_t accessed, uint64_t modified,
                           uint32_t flags) {
  const auto times = to_host_times(accessed, modified, flags);
  checked(::futimens(call.file(fd, rights::set_times)->descriptor.get(), times.data()));
}

void path_filestat_set_times(Call& call, uint32_t fd, uint32_t lookup, Address path, uint32_t size,
                             uint64_t accessed, uint64_t modified, uint32_t flags) {
  const ResolvedPath at = call.resolve(fd, rights::path_set_times, path, size, lookup_mode(lookup));
  const auto times = to_host_times(accessed, modified, flags);
  checked(::utimensat(at.parent(), at.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
}

std::vector<std::string> list_folder(int folder) {
  struct Closer {
    void operator()(DIR* stream) const { ::closedir(stream); }
  };
  Descriptor reopened(checked(::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  const std::unique_ptr<DIR, Closer> stream(::fdopendir(reopened.get()));
  if (!stream) throw Failure{errno};
  reopened.release();
  std::vector<std::string> listing;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    const DirectoryEntry header{.next_cookie = listing.size() + 1,
                                .inode = entry->d_ino,
                                .name_size = static_cast<uint32_t>(name.size()),
                                .type = file_type(DTTOIF(entry->d_type))};
    listing.emplace_back(reinterpret_cast<const char*>(&header), sizeof header).append(name);
  }
  require(errno == 0, errno);
  return listing;
}

/// A cookie is a place in the listing, so removing entries while reading skips none.
void fd_readdir(Call& call, uint32_t fd, Address buffer, uint32_t capacity, uint64_t cookie,
                Address result) {
  require(call.file(fd)->type == FileType::directory, ENOTDIR);
  const auto folder = call.file(fd, rights::read_directory);
  if (cookie == 0 || folder->listing.empty())
    folder->listing = list_folder(folder->descriptor.get());
  char* output = reinterpret_cast<char*>(call.output(buffer, capacity).data());
  size_t used = 0;
  for (; cookie < folder->listing.size() && used < capacity; ++cookie) {
    used += folder->listing[static_cast<size_t>(cookie)].copy(output + used, capacity - used);
  }
  call.store(result, static_cast<uint32_t>(used));
}

}  // namespace

std::span<const Binding> status_calls() {
  static constexpr Binding calls[] = {
      FERRY_WASI_BINDING(fd_filestat_get),         FERRY_WASI_BINDING(path_filestat_get),
      FERRY_WASI_BINDING(fd_filestat_set_size),    FERRY_WASI_BINDING(fd_filestat_set_times),
      FERRY_WASI_BINDING(path_filestat_set_times), FERRY_WASI_BINDING(fd_readdir),
  };
  return calls;
}

}  // namespace ferry::wasi
