// Expands nodes into sums.
#include "common/ir/linear.hpp"

#include <algorithm>

namespace ferry::ir {
namespace {

// Past these an expression counts as opaque, which bounds the work on hostile code.
constexpr int max_depth = 24;
constexpr size_t max_terms = 12;

}  // namespace

Linear& Linear::add(const Linear& other, uint64_t factor) {
  constant += other.constant * factor;
  for (const auto& [node, coefficient] : other.terms) {
    if ((terms[node] += coefficient * factor) == 0) terms.erase(node);
  }
  return *this;
}

Linear& Linear::narrow() {
  constant = static_cast<uint32_t>(constant);
  for (auto& term : terms) term.second = static_cast<uint32_t>(term.second);
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  return *this;
}

Linear LinearForms::operator()(NodeId id, int depth) {
  if (const auto known = known_.find(id); known != known_.end()) return known->second;
  std::optional<Linear> form = depth < max_depth ? expand(function_[id], depth + 1) : std::nullopt;
  if (!form || form->terms.size() > max_terms) form = Linear::of(id);
  if (function_[id].type == ValueType::i32) form->narrow();
  return known_[id] = *form;
}

std::optional<Linear> LinearForms::expand(const Node& node, int depth) {
  if (node.type != ValueType::i32 && node.type != ValueType::i64) return std::nullopt;
  if (node.kind == Kind::constant) return Linear{.constant = node.constant.low};
  const auto is = [&](Opcode narrow) { return node.is(of_type(node.type, narrow)); };
  const auto operand = [&](size_t index) { return (*this)(node.operands[index], depth); };
  if (node.is(Opcode::i32_wrap_i64)) return operand(0);
  if (is(Opcode::i32_add)) return operand(0).add(operand(1), 1);
  if (is(Opcode::i32_sub)) return operand(0).add(operand(1), -1);
  constexpr Opcode with_constant[] = {Opcode::i32_mul, Opcode::i32_shl, Opcode::i32_or,
                                      Opcode::i32_xor};
  if (std::ranges::none_of(with_constant, is)) return std::nullopt;
  const std::optional<uint64_t> right = function_.constant(node.operands[1]);
  if (!right) return std::nullopt;
  if (is(Opcode::i32_or)) {
    if (!lacks_bits(operand(0), *right)) return std::nullopt;
    return operand(0).add({.constant = *right}, 1);
  }
  const uint64_t bits = node.type == ValueType::i32 ? 32 : 64;
  const uint64_t all = UINT64_MAX >> (64 - bits);
  if (is(Opcode::i32_xor)) return flipped(node, all, depth);
  if (is(Opcode::i32_mul)) return Linear{}.add(operand(0), *right);
  // Compilers leave out of an xor the bits that are then shifted away.
  const Node& shifted = function_[node.operands[0]];
  std::optional<Linear> form;
  if (shifted.is(of_type(node.type, Opcode::i32_xor))) {
    form = flipped(shifted, all >> (*right % bits), depth);
  }
  return Linear{}.add(form ? *form : operand(0), uint64_t{1} << (*right % bits));
}

std::optional<Linear> LinearForms::flipped(const Node& node, uint64_t wanted_bits, int depth) {
  const std::optional<uint64_t> mask = function_.constant(node.operands[1]);
  const Linear form = (*this)(node.operands[0], depth);
  if (!mask || !lacks_bits(form, ~*mask & wanted_bits)) return std::nullopt;
  return Linear{.constant = *mask}.add(form, -1);
}

bool LinearForms::lacks_bits(const Linear& form, uint64_t bits) const {
  uint64_t multiples = form.constant;
  for (const auto& [node, coefficient] : form.terms) {
    const auto known = may_be_set_.find(node);
    multiples |= coefficient * (known == may_be_set_.end() ? 1 : known->second);
  }
  return std::countr_zero(multiples) >= static_cast<int>(std::bit_width(bits));
}

// i32 and i64 operators come in the same order, so one offset leads from one to the other.
Opcode of_type(ValueType type, Opcode narrow) {
  if (type == ValueType::i32) return narrow;
  const auto number = [](Opcode opcode) { return static_cast<int>(opcode); };
  const int distance = narrow <= Opcode::i32_ge_u
                           ? number(Opcode::i64_eq) - number(Opcode::i32_eq)
                           : number(Opcode::i64_add) - number(Opcode::i32_add);
  return static_cast<Opcode>(number(narrow) + distance);
}

}  // namespace ferry::ir
