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

/// Something that has been proposed for WebAssembly, and that Ferry does not run.
struct Proposal {
  const char* name;
  const char* flag;  ///< The compiler's flag that turns it off.
};

namespace proposals {
inline constexpr Proposal component_model{"component model", "--target=wasm32-wasip1"};
inline constexpr Proposal custom_page_sizes{"custom page sizes", "-Wl,--page-size=65536"};
inline constexpr Proposal function_references{"typed function references", "-mno-gc"};
inline constexpr Proposal garbage_collection{"garbage collection", "-mno-gc"};
inline constexpr Proposal half_precision{"half precision",
                                         "-mno-half-precision (from clang 20, -mno-fp16)"};
inline constexpr Proposal legacy_exceptions{
    "legacy exception handling",
    "-mllvm -wasm-use-legacy-eh=false (from clang 20) for the standard form"};
inline constexpr Proposal memory64{"memory64", "--target=wasm32-wasi"};
inline constexpr Proposal multiple_memories{"multiple memories", "-mno-multimemory"};
inline constexpr Proposal relaxed_simd{"relaxed SIMD", "-mno-relaxed-simd"};
inline constexpr Proposal wide_arithmetic{"wide arithmetic", "-mno-wide-arithmetic"};
}  // namespace proposals

[[noreturn]] void refuse_proposal(size_t offset, const Proposal& proposal);

/// These name the proposal that defines the code, if there is one.
[[noreturn]] void refuse_opcode(size_t offset, uint8_t prefix, uint32_t code);
[[noreturn]] void refuse_type(size_t offset, uint8_t code, std::string_view expected);

}  // namespace ferry
