#include "translator/c/offset_folding.hpp"

namespace ferry::ir {

void fold_offsets(Function& function, uint32_t null_guard) {
  constexpr int longest_chain = 4;
  for (Node& access : function.nodes) {
    for (int step = 0; access.is_access() && step < longest_chain; ++step) {
      const Node& sum = function[access.operands[0]];
      if (!sum.is(Opcode::i32_add)) break;
      const std::optional<uint64_t> constant = function.constant(sum.operands[1]);
      if (!constant || *constant + access.offset > null_guard) break;
      access.offset += static_cast<uint32_t>(*constant);
      access.operands[0] = sum.operands[0];
    }
  }
  remove_dead_code(function);
}

}  // namespace ferry::ir
