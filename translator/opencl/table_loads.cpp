#include "translator/opencl/table_loads.hpp"

#include <algorithm>
#include <bit>

namespace ferry::opencl {
namespace {

using ir::NodeId;

constexpr uint64_t max_table_bytes = 16 << 10;

/// What is certain about an i32.
struct Bounds {
  uint64_t least = 0;
  uint64_t most = UINT32_MAX;
  /// So many of its lowest bits are zero.
  int zeroes = 0;
};

Bounds exactly(uint64_t value) { return {value, value, std::min(std::countr_zero(value), 32)}; }

/// The result may be too large for 32 bits.
Bounds combine(Opcode opcode, Bounds left, Bounds right) {
  const int shift = static_cast<int>(right.least % 32);
  const bool is_exact = right.least == right.most;
  switch (opcode) {
    case Opcode::i32_add:
      return {left.least + right.least, left.most + right.most,
              std::min(left.zeroes, right.zeroes)};
    case Opcode::i32_mul:
      return {left.least * right.least, left.most * right.most,
              std::min(left.zeroes + right.zeroes, 32)};
    case Opcode::i32_and:
      return {0, std::min(left.most, right.most), std::max(left.zeroes, right.zeroes)};
    case Opcode::i32_shl:
      return is_exact ? combine(Opcode::i32_mul, left, exactly(uint64_t{1} << shift)) : Bounds{};
    case Opcode::i32_shr_u:
      return is_exact ? Bounds{left.least >> shift, left.most >> shift} : Bounds{};
    default:
      return {};
  }
}

Bounds bounds_of(const ir::Node& node, const std::vector<Bounds>& known) {
  if (node.is(Opcode::i32_load8_u)) return {0, UINT8_MAX};
  if (node.kind != ir::Kind::operation || node.operands.size() != 2) return {};
  const Bounds found = combine(node.opcode, known[node.operands[0]], known[node.operands[1]]);
  return found.most <= UINT32_MAX ? found : Bounds{.zeroes = found.zeroes};
}

}  // namespace

PageSet pin_table_loads(ir::Function& function, std::vector<Origin>& spaces, uint32_t null_guard,
                        uint64_t memory_bytes) {
  std::vector<Bounds> known(function.nodes.size());
  for (NodeId id = 0; id < known.size(); ++id) {
    const std::optional<uint64_t> value = function.constant(id);
    if (value && function[id].type == ValueType::i32) known[id] = exactly(*value);
  }

  PageSet pages;
  for (ir::BlockId at = 0; at < function.blocks.size(); ++at) {
    std::vector<NodeId> nodes;
    for (const NodeId id : function.blocks[at].nodes) {
      const ir::Node node = function[id];
      known[id] = bounds_of(node, known);
      if (node.has(OpcodeFlags::loads)) {
        const Bounds address =
            combine(Opcode::i32_add, known[node.operands[0]], exactly(node.offset));
        const uint64_t end = address.most + info(node.opcode).access_size;
        if (end - address.least <= max_table_bytes && address.least >= null_guard &&
            end <= memory_bytes && address.zeroes >= node.alignment) {
          pages.insert(pages_of(address.least, end - address.least));
          nodes.push_back(function.add({.opcode = Opcode::i64_extend_i32_u,
                                        .type = ValueType::i64,
                                        .block = at,
                                        .operands = node.operands}));
          function.nodes[id].operands[0] = nodes.back();
        }
      }
      nodes.push_back(id);
    }
    function.blocks[at].nodes = std::move(nodes);
  }
  spaces.resize(function.nodes.size(), Origin::shared);
  return pages;
}

}  // namespace ferry::opencl
