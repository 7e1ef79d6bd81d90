// The ways in which loading refuses a module.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>

#include "common/wasm/module.hpp"

namespace ferry {

[[noreturn]] void refuse_formatted(size_t offset, fmt::string_view format, fmt::format_args args);

/// Throws LoadError.
template <typename... Args>
[[noreturn]] void refuse(size_t offset, fmt::format_string<const Args&...> format,
                         const Args&... args) {
  refuse_formatted(offset, format, fmt::make_format_args(args...));
}

[[noreturn]] void refuse_over_limit(size_t offset, std::string_view what, uint64_t limit);

/// What has been added to WebAssembly since 2.0.
enum class Proposal : uint8_t {
  component_model,
  custom_page_sizes,
  exceptions,
  extended_constants,
  function_references,
  garbage_collection,
  half_precision,
  memory64,
  multiple_memories,
  relaxed_simd,
  tail_calls,
  threads,
  wide_arithmetic,
};

/// Names the proposal and the compiler flag that turns it off.
[[noreturn]] void refuse_proposal(size_t offset, Proposal proposal);

/// These name the proposal that defines the code, if there is one.
[[noreturn]] void refuse_opcode(size_t offset, uint8_t prefix, uint32_t code);
[[noreturn]] void refuse_type(size_t offset, uint8_t code, std::string_view expected);

}  // namespace ferry
