// The ways in which loading refuses a module.
#include "common/wasm/refusal.hpp"

namespace ferry {
namespace {

struct CodeRange {
  uint8_t prefix;
  uint16_t first;
  uint16_t last;
  const Proposal& proposal;
};

constexpr CodeRange later_opcodes[] = {
    {0, 0x06, 0x07, proposals::legacy_exceptions},
    {0, 0x09, 0x09, proposals::legacy_exceptions},
    {0, 0x14, 0x15, proposals::function_references},
    {0, 0x18, 0x19, proposals::legacy_exceptions},
    {0, 0xd3, 0xd3, proposals::garbage_collection},
    {0, 0xd4, 0xd6, proposals::function_references},
    {0, 0xfb, 0xfb, proposals::garbage_collection},
    {0xfc, 0x13, 0x16, proposals::wide_arithmetic},
    {0xfc, 0x30, 0x31, proposals::half_precision},
    {0xfd, 0x100, 0x113, proposals::relaxed_simd},
    {0xfd, 0x120, 0x14f, proposals::half_precision},
};

constexpr CodeRange later_types[] = {
    {0, 0x4e, 0x50, proposals::garbage_collection},  {0, 0x5e, 0x5f, proposals::garbage_collection},
    {0, 0x63, 0x64, proposals::function_references}, {0, 0x6a, 0x6e, proposals::garbage_collection},
    {0, 0x71, 0x74, proposals::garbage_collection},
};

void refuse_if_listed(std::span<const CodeRange> ranges, size_t offset, uint8_t prefix,
                      uint32_t code) {
  for (const CodeRange& range : ranges) {
    if (range.prefix == prefix && range.first <= code && code <= range.last) {
      refuse_proposal(offset, range.proposal);
    }
  }
}

}  // namespace

LoadError::LoadError(size_t offset, std::string_view message)
    : Error(fmt::format("at byte {0} ({0:#x}): {1}", offset, message)), offset_(offset) {}

void refuse_formatted(size_t offset, fmt::string_view format, fmt::format_args args) {
  throw LoadError(offset, fmt::vformat(format, args));
}

void refuse_over_limit(size_t offset, std::string_view what, uint64_t limit) {
  refuse(offset, "too many {}: Ferry's limit is {}", what, limit);
}

void refuse_proposal(size_t offset, const Proposal& proposal) {
  refuse(offset, "uses the {} proposal, which Ferry does not run; build with {}", proposal.name,
         proposal.flag);
}

void refuse_opcode(size_t offset, uint8_t prefix, uint32_t code) {
  refuse_if_listed(later_opcodes, offset, prefix, code);
  if (prefix != 0) refuse(offset, "illegal opcode {:#04x} {:#04x}", prefix, code);
  refuse(offset, "illegal opcode {:#04x}", code);
}

void refuse_type(size_t offset, uint8_t code, std::string_view expected) {
  refuse_if_listed(later_types, offset, 0, code);
  refuse(offset, "malformed {} {:#04x}", expected, code);
}

}  // namespace ferry
