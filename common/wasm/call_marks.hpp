// How a mark in the trace of compiled code names a callee, and the instruction that calls it.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "common/wasm/instruction_reader.hpp"

namespace ferry {

/// The lowest bits of a mark are one more than the callee's index. Above them is its *site*: the
/// call's number, from one, among the calls in the caller's body, or zero if that is not known.
class CallMarks {
 public:
  /// The bits from here on are the flags of native_abi.h.
  static constexpr uint32_t first_flag = 1 << 28;

  explicit CallMarks(const Module& module) : step_(std::bit_ceil(module.functions.size() + 1)) {}

  uint32_t function_bits() const { return step_ - 1; }
  uint32_t site_bits() const { return first_flag - step_; }

  /// UINT32_MAX if the mark names no function.
  uint32_t function_of(uint32_t mark) const { return (mark & function_bits()) - 1; }
  uint32_t site_of(uint32_t mark) const { return (mark & site_bits()) / step_; }
  /// A site as a part of a mark.
  uint32_t of_site(uint32_t site) const { return site < first_flag / step_ ? site * step_ : 0; }

 private:
  uint32_t step_;
};

/// For each site of a function, the byte offset of its instruction in the module. The first is
/// zero.
inline std::vector<uint32_t> call_positions(const Module& module, uint32_t function) {
  std::vector<uint32_t> positions{0};
  for (InstructionReader reader(module, function); !reader.at_end();) {
    const Instruction next = reader.next();
    if (info(next.opcode).has(OpcodeFlags::calls)) positions.push_back(next.position);
  }
  return positions;
}

}  // namespace ferry
