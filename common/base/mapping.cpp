#include "common/base/mapping.hpp"

#include <sys/mman.h>

#include "common/base/error.hpp"

namespace ferry {

Mapping::Mapping(size_t size, int protection, int fd) {
  if (size == 0) return;
  const int kind = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  void* address = ::mmap(nullptr, size, protection, kind | MAP_NORESERVE, fd, 0);
  if (address == MAP_FAILED) {
    const int code = errno;
    fail_errno(fmt::format("cannot reserve {} bytes of address space", size), code);
  }
  data_ = static_cast<uint8_t*>(address);
  size_ = size;
}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

}  // namespace ferry
