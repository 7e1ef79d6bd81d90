#include "translator/opencl/address_spaces.hpp"

#include <algorithm>
#include <utility>

namespace ferry::opencl {
namespace {

using ir::Node;
using ir::NodeId;

constexpr uint64_t max_steps = 20'000'000;
/// For each function with arrays of variable length.
constexpr uint32_t variable_frame_bytes = 2048;

Origin plain(Origin origin) { return origin == Origin::context ? Origin::shared : origin; }

Origin join(Origin left, Origin right) {
  if (left == Origin::unset || left == right) return right;
  if (right == Origin::unset) return left;
  return plain(left) == plain(right) ? Origin::shared : Origin::either;
}

Origin negate(Origin origin) {
  if (origin == Origin::own) return Origin::negated;
  return origin == Origin::negated ? Origin::own : origin;
}

Origin sum(Origin left, Origin right) {
  if (left == Origin::shared) return right;
  if (right == Origin::shared) return left;
  return left != Origin::either && left == negate(right) ? Origin::shared : Origin::either;
}

/// The second operand's value, if it is a constant.
std::optional<int32_t> constant_of(const ir::Function& function, const Node& node) {
  return function.constant(node.operands[1]);
}

}  // namespace

const Variant& AddressSpaces::variant(uint32_t function, const std::vector<Origin>& parameters) {
  const auto [entry, fresh] = variants_.try_emplace({function, parameters});
  Variant& found = entry->second;
  if (!fresh) return found;
  found.code = &functions_.get(function).code;
  found.results.resize(functions_.module().type_of(function).results.size());
  for (const Node& node : found.code->nodes) {
    found.nodes.push_back(node.kind == ir::Kind::parameter  ? parameters[node.index]
                          : node.kind == ir::Kind::constant ? Origin::shared
                                                            : Origin::unset);
  }
  do {
    steps_ += found.nodes.size() + found.code->blocks.size();
    if (steps_ > max_steps) fail("it is too intricate to translate");
  } while (propagate(found));
  measure(found);
  return found;
}

const Variant* AddressSpaces::callee(const Variant& caller, const Node& call) {
  if (functions_.openmp_import(call) || !functions_.obstacle(*caller.code, call).empty()) {
    return nullptr;
  }
  std::vector<Origin> arguments;
  for (const NodeId id : call.operands) arguments.push_back(caller.nodes[id]);
  return &variant(call.index, arguments);
}

/// Returns whether a loop carries something new.
bool AddressSpaces::propagate(Variant& variant) {
  const ir::Function& code = *variant.code;
  bool again = false;
  const auto widen = [](Origin& origin, Origin more) {
    const Origin old = std::exchange(origin, join(origin, more));
    return old != origin;
  };
  for (ir::BlockId at = 0; at < code.blocks.size(); ++at) {
    const ir::Block& block = code.blocks[at];
    std::span<const Origin> results;
    for (const NodeId id : block.nodes) {
      Origin origin = Origin::shared;
      if (code[id].is_call()) {
        const Variant* called = callee(variant, code[id]);
        results = called == nullptr ? std::span<const Origin>() : called->results;
      } else if (code[id].kind == ir::Kind::operation) {
        origin = of_operation(variant, code[id]);
      } else if (!results.empty()) {
        if (results.front() != Origin::unset) origin = results.front();
        results = results.subspan(1);
      }
      widen(variant.nodes[id], origin);
    }
    for (const ir::Edge& edge : block.edges) {
      const std::vector<NodeId>& phis = code.blocks[edge.target].phis;
      for (size_t i = 0; i < phis.size(); ++i) {
        const bool changed = widen(variant.nodes[phis[i]], variant.nodes[edge.arguments[i]]);
        again |= changed && edge.target <= at;
      }
    }
    for (size_t i = 0; i < block.operands.size() && block.exit == ir::Exit::leave; ++i) {
      widen(variant.results[i], variant.nodes[block.operands[i]]);
    }
  }
  return again;
}

Origin AddressSpaces::of_operation(const Variant& variant, const Node& node) const {
  const auto operand = [&](size_t index) { return plain(variant.nodes[node.operands[index]]); };
  switch (node.opcode) {
    case Opcode::global_get:
      return functions_.is_stack_pointer(node.index) ? Origin::own : Origin::shared;
    case Opcode::i32_add:
    case Opcode::i32_or:
      return sum(operand(0), operand(1));
    case Opcode::i32_sub:
      return sum(operand(0), negate(operand(1)));
    case Opcode::i32_and:
      return constant_of(*variant.code, node).value_or(0) < 0 ? operand(0) : Origin::shared;
    case Opcode::i32_xor:
      return constant_of(*variant.code, node) == -1 ? negate(operand(0)) : Origin::shared;
    case Opcode::select:
      return join(operand(0), operand(1));
    case Opcode::i32_load:
      return stack_holds_addresses_ && operand(0) != Origin::shared ? Origin::either
                                                                    : Origin::shared;
    default:
      return Origin::shared;
  }
}

void AddressSpaces::measure(Variant& variant) {
  const ir::Function& code = *variant.code;
  bool has_frame = false;
  uint64_t fixed = 0;
  uint64_t slack = 0;
  uint64_t callees = 0;
  for (const ir::Block& block : code.blocks) {
    for (const NodeId id : block.nodes) {
      const Node& node = code[id];
      has_frame |= node.is(Opcode::global_get) && variant.nodes[id] == Origin::own;
      if (node.is(Opcode::i32_store)) {
        stores_own_address_ |= plain(variant.nodes[node.operands[1]]) != Origin::shared;
      } else if (node.is_call()) {
        const Variant* called = callee(variant, node);
        if (called != nullptr) callees = std::max(callees, called->stack_size);
      } else if (variant.nodes[id] == Origin::own && node.operands.size() == 2) {
        const std::optional<int64_t> amount = constant_of(code, node);
        const int64_t down = (node.is(Opcode::i32_sub) ? 1 : -1) * amount.value_or(0);
        if (node.is(Opcode::i32_sub) && !amount) {
          slack = std::max<uint64_t>(slack, variable_frame_bytes);
        } else if (down > 0 && node.is(Opcode::i32_and)) {
          slack = std::max<uint64_t>(slack, down);
        } else if (down > 0 && code[node.operands[0]].is(Opcode::global_get)) {
          fixed = std::max<uint64_t>(fixed, down);
        }
      }
    }
  }
  variant.stack_size = (has_frame ? fixed + slack : 0) + callees;
}

}  // namespace ferry::opencl
