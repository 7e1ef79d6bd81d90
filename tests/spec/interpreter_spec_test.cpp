// Runs the WebAssembly 2.0 test suite on the interpreter.
#include <gtest/gtest.h>

#include "tests/spec/device_scripts.hpp"

namespace ferry::spec {
namespace {

TEST(InterpreterSpec, PassesEveryCoreCommand) { run_on_device("wasm-spec", 27'343); }
TEST(InterpreterSpec, PassesEverySimdCommand) { run_on_device("wasm-spec/simd", 25'466); }

}  // namespace
}  // namespace ferry::spec
