// Look-ups in a loaded module.
#include "common/wasm/module.hpp"

#include <algorithm>

#include "common/wasm/names.hpp"

namespace ferry {

std::vector<ValueType> Module::local_types(uint32_t function) const {
  std::vector<ValueType> locals = type_of(function).parameters;
  for (const LocalGroup& group : functions[function].locals) {
    locals.insert(locals.end(), group.count, group.type);
  }
  return locals;
}

std::string Module::function_name(uint32_t function) const {
  const Function& entry = functions[function];
  if (!entry.name.empty()) return printable(demangle_rust(entry.name));
  if (!entry.linked_name.empty()) return printable(entry.linked_name);
  return fmt::format("func[{}]", function);
}

std::vector<bool> Module::referenced_functions() const {
  std::vector<bool> referenced(functions.size());
  const auto note = [&](const ConstantExpression& value) {
    if (value.kind == ConstantExpression::Kind::function) referenced[value.index] = true;
  };
  for (const ElementSegment& segment : elements) std::ranges::for_each(segment.entries, note);
  for (const Global& global : globals) note(global.initial.value_or(ConstantExpression()));
  return referenced;
}

std::optional<uint32_t> Module::find_export(std::string_view name, ExternalKind kind) const {
  for (const Export& entry : exports) {
    if (entry.kind == kind && entry.name == name) return entry.index;
  }
  return std::nullopt;
}

const CustomSection* Module::find_custom_section(std::string_view name) const {
  for (const CustomSection& section : custom_sections) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

}  // namespace ferry
