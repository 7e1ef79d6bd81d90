// The instances that <fstream> expects the C++ library to hold.

// Their buffers are the only arrays that they allocate. In this file alone, that goes through two
// functions that private_streams.c can replace.
void* operator new[](__SIZE_TYPE__ size) __asm__("__ferry_new_file_buffer");
void operator delete[](void* buffer) noexcept __asm__("__ferry_delete_file_buffer");

#include <fstream>

[[gnu::weak]] void* operator new[](std::size_t size) { return operator new(size); }
[[gnu::weak]] void operator delete[](void* buffer) noexcept { operator delete(buffer); }

template class std::basic_filebuf<char>;
template class std::basic_filebuf<wchar_t>;
template class std::basic_ifstream<char>;
template class std::basic_ofstream<char>;
