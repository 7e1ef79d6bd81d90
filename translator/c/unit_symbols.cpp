#include "translator/c/unit_symbols.hpp"

#include <fmt/format.h>

#include "translator/dialect.hpp"

namespace ferry {

std::string UnitSymbols::result_type(uint32_t type) const {
  const std::vector<ValueType>& results = module().types[type].results;
  if (results.size() < 2) return results.empty() ? "void" : std::string(c_type(results[0]));
  return fmt::format("r{}", type);
}

std::string UnitSymbols::signature(std::string_view name, uint32_t type) const {
  std::string text = fmt::format("{} {}(FerryMark* t", result_type(type), name);
  const std::vector<ValueType>& parameters = module().types[type].parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    text += fmt::format(", {} v{}", c_type(parameters[i]), i);
  }
  return text + ')';
}

std::string UnitSymbols::assign(Names targets, std::string_view call, uint32_t type) const {
  if (targets.empty()) return fmt::format("{};", call);
  if (targets.size() == 1) return fmt::format("{} = {};", targets[0], call);
  std::string text = fmt::format("{{ {} all = {}; ", result_type(type), call);
  for (size_t i = 0; i < targets.size(); ++i) text += fmt::format("{} = all.r{}; ", targets[i], i);
  return text + "}";
}

std::string UnitSymbols::leave(Names results, uint32_t type) const {
  if (results.size() < 2) return fmt::format("return {};", fmt::join(results, ""));
  return fmt::format("return ({}){{{}}};", result_type(type), fmt::join(results, ", "));
}

std::vector<std::string> values_in(std::string_view array, std::span<const ValueType> types) {
  std::vector<std::string> values;
  for (const ValueType type : types) {
    values.push_back(fmt::format("AT({}, {} + {})", c_type(type), array, 2 * values.size()));
  }
  return values;
}

std::string after_commas(UnitSymbols::Names items) {
  std::string text;
  for (const std::string& item : items) text += ", " + item;
  return text;
}

}  // namespace ferry
