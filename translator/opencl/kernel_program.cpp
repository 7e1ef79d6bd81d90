#include "translator/opencl/kernel_program.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "embedded/opencl_kernels.hpp"
#include "embedded/opencl_prelude.hpp"
#include "embedded/opencl_sign_operators.hpp"
#include "translator/dialect.hpp"

namespace ferry::opencl {
namespace {

/// No directive, digraph, trigraph, string or comment can be spelled with these. So the text cannot
/// make the driver's compiler read a file or assemble instructions.
constexpr std::string_view plain_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ \n(){},;:.=<>+-*&|!";

constexpr std::string_view entry_macros[] = {"BODY", "INIT", "MERGE"};

}  // namespace

std::string write_program(const KernelSource& source, const LoopCode& loop) {
  const uint64_t room = partial_room(loop);
  if (source.text.find_first_not_of(plain_characters) != std::string::npos ||
      source.entries.size() != (room == 0 ? 1 : std::size(entry_macros)) ||
      source.stack_size % 16 != 0 || source.stack_size < room ||
      source.stack_size + room > kernel_limits::stack_bytes) {
    fail("its translation is malformed");
  }

  std::string macros;
  const auto define = [&](std::string_view name, const auto& value) {
    macros += fmt::format("#define {} {}\n", name, value);
  };
  for (uint32_t stop = first_obstacle; const auto& [name, reason] : common_obstacles) {
    define(fmt::format("STOP_{}", name), stop++);
  }
  for (size_t i = 0; i < source.entries.size(); ++i) {
    define(entry_macros[i], fmt::format("function{}", source.entries[i]));
  }
  define("OWN_BASE", fmt::format("{}u", kernel_limits::memory_bytes));
  define("FRAME_BYTES", source.stack_size - room);
  define("PARTIAL_BYTES", loop.partial_size);
  define("PARTIAL_ROOM", room);
  define("CONTEXT_BYTES", context_argument_size(loop));
  return fmt::format("{}{}{}{}{}{}", macros, embedded::opencl_prelude, write_operators({}),
                     embedded::opencl_sign_operators, source.text, embedded::opencl_kernels);
}

}  // namespace ferry::opencl
