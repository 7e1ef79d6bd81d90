// Tidies linked names.
#include "profiler/program/source_name.hpp"

#include <algorithm>

#include "common/wasm/names.hpp"

namespace ferry::profiler {
namespace {

constexpr size_t max_linked_length = 4096;
constexpr size_t max_length = 400;

/// "int ns::sum<int>(int const*) const" becomes "ns::sum<int>".
std::string_view without_signature(std::string_view name) {
  const size_t close = name.rfind(')');
  if (close == name.npos) return name;
  size_t end = name.npos;
  int depth = 0;
  for (size_t at = close + 1; at-- > 0;) {
    const char letter = name[at];
    depth += (letter == ')' || letter == '>') - (letter == '(' || letter == '<');
    if (depth != 0) continue;
    if (end == name.npos) {
      end = at;
      if (name.substr(0, end).find("operator") != name.npos) break;
    } else if (letter == ' ') {
      return name.substr(at + 1, end - at - 1);
    }
  }
  return end == 0 ? name : name.substr(0, end);
}

/// Without libc++'s version namespace and tags, and with no template arguments after its names.
std::string without_library_noise(std::string_view name) {
  constexpr std::string_view versioned = "std::__2::";
  const bool is_library = name.starts_with(versioned);
  std::string plain;
  int depth = 0;
  while (!name.empty()) {
    if (name.starts_with("[abi:")) {
      name.remove_prefix(std::min(name.find(']'), name.size() - 1) + 1);
      continue;
    }
    const bool is_operator = depth == 0 && name.starts_with("operator");
    const size_t length = is_operator                   ? name.size()
                          : name.starts_with(versioned) ? versioned.size()
                                                        : 1;
    depth += is_library && name[0] == '<';
    if (depth <= 0)
      plain += name.starts_with(versioned) ? "std::"
                                           : name.substr(0, is_operator ? name.find("[abi:") : 1);
    depth -= is_library && name[0] == '>';
    name.remove_prefix(length);
  }
  return plain;
}

}  // namespace

std::string_view without_wrapper(std::string_view name) {
  constexpr std::string_view wrapper = "__wrap_";
  return name.starts_with(wrapper) && name != wrapper ? name.substr(wrapper.size()) : name;
}

std::string source_name(std::string_view linked) {
  std::string name = demangle_rust(linked);
  if (name == linked) {
    name = without_library_noise(
        without_signature(demangle_path(linked.substr(0, max_linked_length))));
  }
  if (name.size() <= max_length) return name;
  size_t cut = max_length;
  while ((name[cut] & 0xc0) == 0x80) --cut;  // Not inside a character.
  return name.substr(0, cut) + "...";
}

}  // namespace ferry::profiler
