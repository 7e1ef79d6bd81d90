// Lets one thread wake another that is waiting for descriptors.
#pragma once

#include <sys/eventfd.h>

#include <system_error>

#include "common/base/descriptor.hpp"

namespace ferry {

/// Its descriptor is readable from `set` until `clear`. Thread-safe.
class Event {
 public:
  Event() {
    if (!file_) throw std::system_error(errno, std::generic_category(), "eventfd");
  }

  int file() const { return file_.get(); }
  void set() const { ::eventfd_write(file(), 1); }
  void clear() const {
    eventfd_t count = 0;
    ::eventfd_read(file(), &count);
  }

 private:
  Descriptor file_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace ferry
