// POSIX's record locks, which belong to one guest although several may share the host's process.
#pragma once

#include <sys/types.h>

#include <vector>

#include "common/base/descriptor.hpp"

namespace ferry::wasi {

/// The host's own kind of lock would not keep two guests apart, and any close in the process would
/// drop it. So a guest's locks on a file are those of one open file description, kept here.
class RecordLocks {
 public:
  /// The descriptor for F_OFD_SETLK and F_OFD_GETLK on the same file as `file`. Throws Failure.
  /// With `read_only`, the file is not opened for writing, which those who watch it would notice.
  int holder_for(int file, bool read_only);
  /// Drops the guest's locks on the file, as closing any of its descriptors must.
  void release(int file);

 private:
  struct Holder {
    dev_t device;
    ino_t inode;
    Descriptor descriptor;
  };
  std::vector<Holder> holders_;
};

}  // namespace ferry::wasi
