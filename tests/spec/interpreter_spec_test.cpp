// Runs the WebAssembly 2.0 test suite, and those of the later proposals, on the interpreter.
#include <gtest/gtest.h>

#include "tests/spec/device_scripts.hpp"

namespace ferry::spec {
namespace {

TEST(InterpreterSpec, PassesEveryCoreCommand) { run_on_device("wasm-spec", 27'343); }
TEST(InterpreterSpec, PassesEverySimdCommand) { run_on_device("wasm-spec/simd", 25'466); }

// These four have 771 commands together.
TEST(InterpreterSpec, PassesEveryExceptionCommand) {
  run_on_device("wasm-proposals/exceptions", 82);
}
TEST(InterpreterSpec, PassesEveryTailCallCommand) {
  run_on_device("wasm-proposals/tail-call", 108);
}
TEST(InterpreterSpec, PassesEveryExtendedConstantCommand) {
  run_on_device("wasm-proposals/extended-const", 284);
}
TEST(InterpreterSpec, PassesEveryAtomicCommand) { run_on_device("wasm-proposals/threads", 297); }

}  // namespace
}  // namespace ferry::spec
