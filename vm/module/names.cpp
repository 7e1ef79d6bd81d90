// The custom section that names functions, globals and data segments.
#include "vm/module/names.hpp"

#include "vm/module/byte_reader.hpp"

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

}  // namespace ferry
