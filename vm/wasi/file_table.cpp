// The files, folders and sockets that a guest has open.
#include "vm/wasi/file_table.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "vm/wasi/failure.hpp"

namespace ferry::wasi {
namespace {

constexpr Rights stream_rights =
    rights::read | rights::write | rights::set_flags | rights::status | rights::poll;
constexpr Rights content_rights = rights::read | rights::write | rights::seek | rights::tell |
                                  rights::advise | rights::allocate | rights::set_size;
constexpr Rights socket_rights = rights::shutdown | rights::accept;

Rights rights_that_suit(const OpenFile& file) {
  if (file.type == FileType::directory) return rights::all & ~content_rights & ~socket_rights;
  if (file.is_socket()) return stream_rights | socket_rights;
  // The guest's isatty looks for a character device that cannot seek.
  if (file.device == DeviceKind::terminal) return stream_rights;
  return stream_rights | content_rights | rights::sync | rights::datasync | rights::set_times;
}

DeviceKind device_kind(int fd, dev_t device) {
  constexpr unsigned i2c_major = 89;
  constexpr unsigned spi_major = 153;
  if (major(device) == i2c_major) return DeviceKind::i2c;
  if (major(device) == spi_major) return DeviceKind::spi;
  return ::isatty(fd) ? DeviceKind::terminal : DeviceKind::other;
}

bool is_datagram_socket(int fd) {
  int type = 0;
  socklen_t size = sizeof type;
  checked(::getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size));
  return type == SOCK_DGRAM;
}

}  // namespace

FileType file_type(mode_t mode) {
  if (S_ISREG(mode)) return FileType::regular_file;
  if (S_ISDIR(mode)) return FileType::directory;
  if (S_ISLNK(mode)) return FileType::symbolic_link;
  if (S_ISCHR(mode)) return FileType::character_device;
  if (S_ISBLK(mode)) return FileType::block_device;
  return S_ISSOCK(mode) ? FileType::stream_socket : FileType::unknown;
}

OpenFile::OpenFile(Descriptor owned, Rights wanted) : descriptor(std::move(owned)) {
  struct stat status = {};
  checked(::fstat(descriptor.get(), &status));
  type = file_type(status.st_mode);
  if (is_socket() && is_datagram_socket(descriptor.get())) type = FileType::datagram_socket;
  if (type == FileType::character_device) device = device_kind(descriptor.get(), status.st_rdev);
  writes_at_once = is_stream() && !is_socket();
  rights = wanted & rights_that_suit(*this);
}

std::shared_ptr<OpenFile> FileTable::get(uint32_t fd, Rights needed) const {
  require(fd < files_.size() && files_[fd], EBADF);
  require((files_[fd]->rights & needed) == needed, not_capable);
  return files_[fd];
}

uint32_t FileTable::add(OpenFile file, uint32_t first) {
  return add(std::make_shared<OpenFile>(std::move(file)), first);
}

uint32_t FileTable::add(std::shared_ptr<OpenFile> file, uint32_t first) {
  uint32_t fd = first;
  while (fd < files_.size() && files_[fd]) ++fd;
  require(fd < max_open_files, EMFILE);
  if (fd >= files_.size()) files_.resize(fd + 1);
  files_[fd] = std::move(file);
  return fd;
}

void FileTable::close(uint32_t fd) {
  get(fd);
  files_[fd].reset();
}

void FileTable::renumber(uint32_t from, uint32_t to) {
  std::shared_ptr<OpenFile> file = get(from);
  get(to);
  files_[from].reset();
  files_[to] = std::move(file);
}

}  // namespace ferry::wasi
