// The buffers of file streams. A program with private memory has other versions of these two.
#include <cstddef>
#include <new>

extern "C" [[gnu::weak]] void* __ferry_new_file_buffer(size_t size) { return operator new(size); }
extern "C" [[gnu::weak]] void __ferry_delete_file_buffer(void* buffer) noexcept {
  operator delete(buffer);
}
