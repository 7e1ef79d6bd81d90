// The ways in which loading refuses a module.
#include "common/wasm/refusal.hpp"

namespace ferry {
namespace {

struct Advice {
  const char* proposal;
  const char* flag;
};

Advice advice_on(Proposal proposal) {
  switch (proposal) {
    case Proposal::component_model:
      return {"component model", "--target=wasm32-wasip1"};
    case Proposal::custom_page_sizes:
      return {"custom page sizes", "-Wl,--page-size=65536"};
    case Proposal::exceptions:
      return {"exception handling", "-mno-exception-handling -fno-exceptions"};
    case Proposal::extended_constants:
      return {"extended constant expressions", "-mno-extended-const"};
    case Proposal::function_references:
      return {"typed function references", "-mno-gc"};
    case Proposal::garbage_collection:
      return {"garbage collection", "-mno-gc"};
    case Proposal::half_precision:
      return {"half precision", "-mno-half-precision (from clang 20, -mno-fp16)"};
    case Proposal::memory64:
      return {"memory64", "--target=wasm32-wasi"};
    case Proposal::multiple_memories:
      return {"multiple memories", "-mno-multimemory"};
    case Proposal::relaxed_simd:
      return {"relaxed SIMD", "-mno-relaxed-simd"};
    case Proposal::tail_calls:
      return {"tail call", "-mno-tail-call"};
    case Proposal::threads:
      return {"threads", "-mno-atomics and without -pthread"};
    case Proposal::wide_arithmetic:
      break;
  }
  return {"wide arithmetic", "-mno-wide-arithmetic"};
}

struct CodeRange {
  uint8_t prefix;
  uint16_t first;
  uint16_t last;
  Proposal proposal;
};

constexpr CodeRange later_opcodes[] = {
    {0, 0x06, 0x0a, Proposal::exceptions},
    {0, 0x12, 0x13, Proposal::tail_calls},
    {0, 0x14, 0x15, Proposal::function_references},
    {0, 0x18, 0x19, Proposal::exceptions},
    {0, 0x1f, 0x1f, Proposal::exceptions},
    {0, 0xd3, 0xd3, Proposal::garbage_collection},
    {0, 0xd4, 0xd6, Proposal::function_references},
    {0, 0xfb, 0xfb, Proposal::garbage_collection},
    {0, 0xfe, 0xfe, Proposal::threads},
    {0xfc, 0x13, 0x16, Proposal::wide_arithmetic},
    {0xfc, 0x30, 0x31, Proposal::half_precision},
    {0xfd, 0x100, 0x113, Proposal::relaxed_simd},
    {0xfd, 0x120, 0x14f, Proposal::half_precision},
};

constexpr CodeRange later_types[] = {
    {0, 0x4e, 0x50, Proposal::garbage_collection},  {0, 0x5e, 0x5f, Proposal::garbage_collection},
    {0, 0x63, 0x64, Proposal::function_references}, {0, 0x69, 0x69, Proposal::exceptions},
    {0, 0x6a, 0x6e, Proposal::garbage_collection},  {0, 0x71, 0x73, Proposal::garbage_collection},
    {0, 0x74, 0x74, Proposal::exceptions},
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

void refuse_proposal(size_t offset, Proposal proposal) {
  const Advice advice = advice_on(proposal);
  refuse(offset, "uses the {} proposal, which is not part of WebAssembly 2.0; build with {}",
         advice.proposal, advice.flag);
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
