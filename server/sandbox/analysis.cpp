#include "server/sandbox/analysis.hpp"

#include "profiler/profiler.hpp"
#include "server/translate/c_dialect.hpp"
#include "vm/module/c_stack.hpp"

namespace ferry::sandbox {

std::string analyse(std::span<const uint8_t> bytes, const std::string& task) {
  const auto module = load_module({bytes.begin(), bytes.end()});
  if (task == "profile") {
    return to_json(profile_module(*module, Detail::candidates), *module, Detail::candidates);
  }
  const auto function = static_cast<uint32_t>(std::stoul(task));
  std::optional<uint32_t> stack_pointer_global;
  if (const auto stack = find_c_stack(*module)) stack_pointer_global = stack->pointer_global;
  const auto proof = proven_footprint(*module, function, stack_pointer_global);
  return (proof ? to_json(*proof) : "") + '\0' + translate_to_c(*module, std::span(&function, 1));
}

}  // namespace ferry::sandbox
