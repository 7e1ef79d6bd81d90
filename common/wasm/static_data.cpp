// Where a module puts its static data in memory.
#include "common/wasm/static_data.hpp"

#include "common/wasm/instruction_reader.hpp"

namespace ferry {
namespace {

/// False if the function writes a range that is not given by constants.
bool add_written_ranges(const Module& module, uint32_t function, std::vector<DataRange>& ranges) {
  std::vector<uint32_t> constants;  // The top of the operand stack, as far as it is known.
  for (InstructionReader reader(module, function); !reader.at_end();) {
    const Instruction instruction = reader.next();
    if (instruction.opcode == Opcode::i32_const) {
      constants.push_back(instruction.constant.as<uint32_t>());
    } else if (instruction.opcode == Opcode::global_set && !constants.empty()) {
      constants.pop_back();
    } else {
      if (info(instruction.opcode).has(OpcodeFlags::writes_range)) {
        if (constants.size() < 3) return false;
        const uint64_t start = constants.end()[-3];
        ranges.push_back({start, start + constants.back()});
      }
      constants.clear();
    }
  }
  return true;
}

}  // namespace

std::optional<std::vector<DataRange>> find_static_data(const Module& module) {
  std::vector<DataRange> ranges;
  for (const DataSegment& segment : module.data) {
    if (segment.mode != SegmentMode::active) continue;
    if (segment.offset.kind != ConstantExpression::Kind::value) return std::nullopt;
    ranges.push_back({segment.offset.value.low, segment.offset.value.low + segment.bytes.size()});
  }
  if (module.has_shared_memory() && module.start && !module.functions[*module.start].imported() &&
      !add_written_ranges(module, *module.start, ranges)) {
    return std::nullopt;
  }
  return ranges;
}

}  // namespace ferry
