// Counts instructions by kind.
#include "profiler/program/operation_mix.hpp"

#include <optional>
#include <string_view>

namespace ferry::profiler {
namespace {

constexpr std::optional<Feature> kind_of(Opcode opcode) {
  const OpcodeInfo& about = info(opcode);
  const std::string_view text = mnemonic(opcode);
  if (about.access_size != 0) return about.is_load() ? Feature::loads : Feature::stores;
  if (about.has(OpcodeFlags::calls)) return Feature::calls;
  if (about.operand_count() == 0 || about.result == ValueType::none) return std::nullopt;
  if (about.has(OpcodeFlags::divides)) return Feature::divisions;
  if (text.starts_with("f32")) return Feature::f32;
  return text.starts_with("f64") ? Feature::f64 : Feature::integer;
}

constexpr auto kinds_by_opcode = [] {
  std::array<std::optional<Feature>, opcode_count> kinds;
  for (size_t i = 0; i < opcode_count; ++i) kinds[i] = kind_of(static_cast<Opcode>(i));
  return kinds;
}();

}  // namespace

void OperationMix::count(const ir::Function& function, const ir::Block& block) {
  total += block.instructions;
  kinds[static_cast<size_t>(Feature::branches)] +=
      block.exit == ir::Exit::branch || block.exit == ir::Exit::table;
  for (const ir::NodeId id : block.nodes) {
    const auto kind = kinds_by_opcode[static_cast<size_t>(function[id].opcode)];
    if (kind) ++kinds[static_cast<size_t>(*kind)];
  }
}

}  // namespace ferry::profiler
