// POSIX's record locks, which belong to one guest although several may share the host's process.
#include "vm/wasi/record_locks.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <string>

#include "vm/wasi/failure.hpp"

namespace ferry::wasi {

int RecordLocks::holder_for(int file, bool read_only) {
  struct stat status = {};
  checked(::fstat(file, &status));
  for (const Holder& holder : holders_) {
    if (holder.device == status.st_dev && holder.inode == status.st_ino) {
      return holder.descriptor.get();
    }
  }
  // Later locks may come through descriptors with another access mode, so it needs both.
  Descriptor holder;
  if (S_ISREG(status.st_mode) && !read_only) {
    const std::string link = "/proc/self/fd/" + std::to_string(file);
    holder = Descriptor(::open(link.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  }
  if (!holder) holder = Descriptor::copy_of(file);
  require(static_cast<bool>(holder), ENOLCK);
  holders_.push_back({status.st_dev, status.st_ino, std::move(holder)});
  return holders_.back().descriptor.get();
}

void RecordLocks::release(int file) {
  struct stat status = {};
  if (holders_.empty() || ::fstat(file, &status) != 0) return;
  for (auto holder = holders_.begin(); holder != holders_.end(); ++holder) {
    if (holder->device != status.st_dev || holder->inode != status.st_ino) continue;
    // Closing is not enough where the holder is a copy of a descriptor that stays open.
    struct flock all = {};
    all.l_type = F_UNLCK;
    ::fcntl(holder->descriptor.get(), F_OFD_SETLK, &all);
    holders_.erase(holder);
    return;
  }
}

}  // namespace ferry::wasi
