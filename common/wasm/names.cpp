// The custom section that names functions, globals and data segments.
#include "common/wasm/names.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "common/wasm/byte_reader.hpp"

namespace ferry {
namespace {

constexpr uint8_t function_names = 1;
constexpr uint8_t global_names = 7;
constexpr uint8_t data_names = 9;

template <typename Item>
void read_name_map(ByteReader& input, std::vector<Item>& items) {
  for (uint32_t left = input.count("names"); left > 0; --left) {
    const uint32_t index = input.u32();
    const std::string_view name = input.name();
    if (index < items.size()) items[index].name = name;
  }
}

/// Rust writes punctuation in letters, and an underscore before a component that starts with some.
std::string without_rust_escapes(std::string_view name) {
  static constexpr char escapes[][2][6] = {
      {"..", "::"},   {"$LT$", "<"},  {"$GT$", ">"},  {"$LP$", "("},  {"$RP$", ")"},
      {"$RF$", "&"},  {"$BP$", "*"},  {"$C$", ","},   {"$u20$", " "}, {"$u2b$", "+"},
      {"$u3b$", ";"}, {"$u5b$", "["}, {"$u5d$", "]"}, {"$u7b$", "{"}, {"$u7d$", "}"}};
  std::string plain;
  while (!name.empty()) {
    if (name.starts_with("_$") && (plain.empty() || plain.ends_with("::"))) name.remove_prefix(1);
    const auto* escape = std::ranges::find_if(
        escapes, [&](const auto& entry) { return name.starts_with(entry[0]); });
    const bool found = escape != std::end(escapes);
    plain += found ? (*escape)[1] : name.substr(0, 1);
    name.remove_prefix(found ? std::strlen((*escape)[0]) : 1);
  }
  return plain;
}

}  // namespace

void read_names(Module& module) try {
  const CustomSection* section = module.find_custom_section("name");
  if (section == nullptr) return;
  for (ByteReader input(section->content, module.bytes.data()); !input.at_end();) {
    const uint8_t id = input.byte();
    ByteReader names = input.part(input.u32());
    if (id == function_names) read_name_map(names, module.functions);
    if (id == global_names) read_name_map(names, module.globals);
    if (id == data_names) read_name_map(names, module.data);
  }
} catch (const LoadError&) {
  return;
}

std::string demangle_path(std::string_view name) {
  if (!name.starts_with("_ZN")) return std::string(name);
  std::string path;
  for (std::string_view rest = name.substr(3); !rest.starts_with('E');) {
    size_t size = 0;
    rest.remove_prefix(std::from_chars(rest.begin(), rest.end(), size).ptr - rest.begin());
    if (size == 0 || size > rest.size()) return std::string(name);
    path.append(path.empty() ? "" : "::").append(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return path;
}

std::string demangle_rust(std::string_view name) {
  constexpr size_t hash_size = std::string_view("::h0123456789abcdef").size();
  const std::string path = demangle_path(name);
  const size_t hash = path.rfind("::h");
  const bool is_rust = hash != path.npos && hash + hash_size <= path.size() &&
                       path.find_first_not_of("0123456789abcdef", hash + 3) >= hash + hash_size;
  return is_rust ? without_rust_escapes({path.data(), hash}) : std::string(name);
}

}  // namespace ferry
