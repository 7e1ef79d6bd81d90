// Which variables each loop assigns. A builder of SSA form needs that at the loop's start.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "common/wasm/instruction_reader.hpp"

namespace ferry {

class LoopAssignments {
 public:
  LoopAssignments() = default;

  /// `assigned` maps an Instruction to the number of the variable that it sets, or to nothing.
  LoopAssignments(const Module& module, uint32_t function, auto&& assigned) {
    std::vector<Stretch*> open{nullptr};
    for (InstructionReader reader(module, function); !reader.at_end();) {
      const Instruction next = reader.next();
      if (const std::optional<uint32_t> variable = assigned(next)) {
        variables_.push_back(*variable);
      } else if (next.opcode == Opcode::loop) {
        open.push_back(&(loops_[next.position] = {variables_.size(), 0}));
      } else if (info(next.opcode).has(OpcodeFlags::opens_block)) {
        open.push_back(nullptr);
      } else if (next.opcode == Opcode::end) {
        if (open.back() != nullptr) open.back()->end = variables_.size();
        open.pop_back();
      }
    }
  }

  /// The variable of each assignment in `loop` and its inner loops, in program order.
  std::span<const uint32_t> in(const Instruction& loop) const {
    const auto [begin, end] = loops_.at(loop.position);
    return std::span(variables_).subspan(begin, end - begin);
  }

 private:
  struct Stretch {
    size_t begin = 0;
    size_t end = 0;
  };

  std::vector<uint32_t> variables_;
  std::unordered_map<uint32_t, Stretch> loops_;  ///< By position.
};

}  // namespace ferry
