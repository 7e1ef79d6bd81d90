// Files in memory, and objects that processes share through them.
#pragma once

#include <sys/mman.h>

#include <string_view>
#include <type_traits>

#include "common/base/descriptor.hpp"
#include "common/base/mapping.hpp"

namespace ferry {

/// The name only shows in /proc. Throws Error.
Descriptor memory_file(const char* name, std::string_view content = {});

/// What the processes that are given a shared object may do to it.
enum class Others : bool { may_read, may_write };

/// Makes `file` hold `size` zeroes for good, and maps them for writing. Throws Error.
Mapping share_file(const Descriptor& file, size_t size, Others others);

/// An object whose bytes begin as zeroes. Nobody can resize its file, so no process can make
/// another fault on it. Failures throw Error.
template <typename Object>
class Shared {
 public:
  /// Makes a new object.
  explicit Shared(Others others)
      : file_(memory_file("ferry-shared")), mapping_(share_file(file_, sizeof(Object), others)) {}
  /// Maps another process's object, only for reading if `Object` is const. The file may be closed
  /// afterwards.
  explicit Shared(const Descriptor& file)
      : mapping_(sizeof(Object), PROT_READ | (std::is_const_v<Object> ? 0 : PROT_WRITE),
                 file.get()) {}

  /// The file of a new object, to hand to other processes.
  int file() const { return file_.get(); }
  Descriptor take_file() { return std::move(file_); }

  Object& operator*() const { return *reinterpret_cast<Object*>(mapping_.data()); }
  Object* operator->() const { return &**this; }

 private:
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace ferry
