#include "common/base/shared_memory.hpp"

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace ferry {

Descriptor memory_file(const char* name, std::string_view content) {
  Descriptor file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) fail_errno("memfd_create");
  // Writing through its path leaves the descriptor's position at the start.
  if (!content.empty()) write_file(fmt::format("/proc/self/fd/{}", file.get()), content);
  return file;
}

Mapping share_file(const Descriptor& file, size_t size, Others others) {
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) fail_errno("cannot size a file");
  Mapping mapping(size, PROT_READ | PROT_WRITE, file.get());
  const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL |
                    (others == Others::may_read ? F_SEAL_FUTURE_WRITE : 0);
  if (::fcntl(file.get(), F_ADD_SEALS, seals) != 0) fail_errno("cannot seal shared memory");
  return mapping;
}

}  // namespace ferry
