// Runs the WebAssembly test suites on the device's native tier. FERRY_SPEC_OPTIMISE makes the
// compiler optimise, which takes longer.
#include <gtest/gtest.h>

#include "tests/spec/device_scripts.hpp"
#include "tests/support/native_code.hpp"

namespace ferry::spec {
namespace {

std::unique_ptr<NativeTier> compile_everything(Instance& instance) {
  auto tier = std::make_unique<DeviceTier>(instance, ThreadOptions().max_call_depth);
  test::install(*tier, test::own_functions(instance.module()),
                std::getenv("FERRY_SPEC_OPTIMISE") != nullptr ? Effort::full : Effort::none);
  return tier;
}

TEST(TierSpec, PassesEveryCoreCommand) { run_on_device("wasm-spec", 27'343, compile_everything); }

TEST(TierSpec, PassesEverySimdCommand) {
  run_on_device("wasm-spec/simd", 25'466, compile_everything);
}

// These four have 771 commands together.
TEST(TierSpec, PassesEveryExceptionCommand) {
  run_on_device("wasm-proposals/exceptions", 82, compile_everything);
}
TEST(TierSpec, PassesEveryTailCallCommand) {
  run_on_device("wasm-proposals/tail-call", 108, compile_everything);
}
TEST(TierSpec, PassesEveryExtendedConstantCommand) {
  run_on_device("wasm-proposals/extended-const", 284, compile_everything);
}
TEST(TierSpec, PassesEveryAtomicCommand) {
  run_on_device("wasm-proposals/threads", 297, compile_everything);
}

}  // namespace
}  // namespace ferry::spec
