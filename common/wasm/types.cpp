// Types as text.
#include "common/wasm/types.hpp"

namespace ferry {

std::string_view v2::to_string(ValueType type) {
  switch (type) {
    case ValueType::i32:
      return "i32";
    case ValueType::i64:
      return "i64";
    case ValueType::f32:
      return "f32";
    case ValueType::f64:
      return "f64";
    case ValueType::v128:
      return "v128";
    case ValueType::funcref:
      return "funcref";
    case ValueType::externref:
      return "externref";
    case ValueType::exnref:
      return "exnref";
    case ValueType::none:
      break;
  }
  return "none";
}

std::string_view to_string(ExternalKind kind) {
  constexpr std::string_view names[] = {"function", "table", "memory", "global", "tag"};
  return names[static_cast<size_t>(kind)];
}

std::string to_string(std::span<const ValueType> types) {
  std::string text = "(";
  for (const ValueType type : types) {
    if (text.size() > 1) text += ", ";
    text += to_string(type);
  }
  return text + ")";
}

std::string v2::to_string(const FunctionType& type) {
  std::string text = ferry::to_string(type.parameters) + " -> ";
  if (type.results.size() == 1) return text.append(to_string(type.results[0]));
  return text + ferry::to_string(type.results);
}

}  // namespace ferry
