// An owned range of virtual memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace ferry {

class Mapping {
 public:
  Mapping() = default;
  /// Maps `fd` shared or, without one, zeroes that cost nothing until they are written.
  /// `protection` is mmap's. Throws Error.
  Mapping(size_t size, int protection, int fd = -1);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace ferry
