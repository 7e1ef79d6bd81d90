// Prints the name of a type without the library's demangler, which is larger than most programs.
#pragma once

#include <cstdio>
#include <cstring>

namespace __ferry {

/// Reads a name of the Itanium ABI that is only identifiers, such as `N5shape5ErrorE`, and prints
/// it unless `file` is null. False if it is anything more.
inline bool print_identifiers(const char* name, std::FILE* file) {
  const auto print = [&](const char* text, size_t size) {
    if (file != nullptr) std::fwrite(text, 1, size, file);
  };
  const bool is_nested = *name == 'N';
  name += is_nested;
  bool is_first = std::strncmp(name, "St", 2) != 0;
  if (!is_first) {
    print("std", 3);
    name += 2;
  }
  while (*name >= '1' && *name <= '9') {
    size_t size = 0;
    while (*name >= '0' && *name <= '9') size = size * 10 + (*name++ - '0');
    // The library's inline namespaces and the unnamed one are not in the source.
    if (std::strncmp(name, "__", 2) != 0 && std::strncmp(name, "_GLOBAL__N", 10) != 0) {
      if (!is_first) print("::", 2);
      print(name, size);
      is_first = false;
    }
    name += size;
  }
  return !is_first && std::strcmp(name, is_nested ? "E" : "") == 0;
}

/// The name of a template or of a local class stays mangled.
inline void print_type_name(const char* name, std::FILE* file) {
  constexpr const char* common[][2] = {
      {"i", "int"}, {"j", "unsigned int"}, {"l", "long"}, {"d", "double"}, {"PKc", "const char*"}};
  for (const auto& [mangled, plain] : common) {
    if (std::strcmp(name, mangled) == 0) return (void)std::fputs(plain, file);
  }
  if (!print_identifiers(name, nullptr) || !print_identifiers(name, file)) std::fputs(name, file);
}

}  // namespace __ferry
