// A module as the analyses see it.
#include "profiler/program/program.hpp"

#include <algorithm>

#include "common/wasm/null_guard.hpp"
#include "profiler/program/source_name.hpp"

namespace ferry::profiler {
namespace {

/// Where wasm-ld starts the data unless the stack comes first.
constexpr int64_t default_data_start = 1024;

int64_t start_of(const DataSegment* segment) { return segment->offset.value.as<uint32_t>(); }

}  // namespace

Program::Program(const Module& analysed)
    : module(analysed),
      facts(read_facts(module)),
      c_stack(find_c_stack(module)),
      calls(module),
      graphs(module, c_stack ? std::optional(c_stack->pointer_global) : std::nullopt,
             // Advice is about the usual path, so handlers are left out.
             ir::Throwers::none()) {
  for (const DataSegment& segment : module.data) {
    if (segment.mode == SegmentMode::active) data_segments_.push_back(&segment);
  }
  std::ranges::sort(data_segments_, {}, start_of);

  // Variables that start as zero are in no segment, so the end is only known to come before the
  // stack, or else before the end of the first memory.
  static_begin_ = data_segments_.empty() ? default_data_start : start_of(data_segments_.front());
  static_end_ = module.memory ? int64_t{module.memory->min} * page_size : 0;
  if (c_stack && c_stack->low < default_data_start + null_guard_of(module)) {
    static_begin_ = c_stack->top;
  } else if (c_stack && c_stack->top > static_begin_) {
    static_end_ = c_stack->top;
  }
}

std::string Program::name(uint32_t function) const {
  const FunctionFacts* known = facts.function(function);
  if (known) return known->name;
  if (module.functions[function].imported()) return printable(module.import_of(function).name);
  // The name goes in mangled, so that Rust's is not taken for a C++ signature.
  const std::string_view linked = module.functions[function].name;
  return source_name(
      without_wrapper(linked.empty() ? module.function_name(function) : printable(linked)));
}

uint32_t Program::initial_word(uint32_t address) const {
  const auto after = std::ranges::upper_bound(data_segments_, address, {}, start_of);
  if (after == data_segments_.begin()) return 0;
  const DataSegment* segment = after[-1];
  uint32_t word = 0;
  for (int64_t byte = 0, at = address - start_of(segment);
       byte < 4 && at + byte < std::ssize(segment->bytes); ++byte) {
    word |= uint32_t{segment->bytes[at + byte]} << (8 * byte);
  }
  return word;
}

bool Program::is_static(int64_t address) const {
  return address >= static_begin_ && address < static_end_;
}

}  // namespace ferry::profiler
