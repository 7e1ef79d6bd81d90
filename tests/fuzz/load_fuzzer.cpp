// Fuzzes the decoder and the validator: any bytes load, or are refused at an offset inside them.
#include <cstdlib>

#include "common/wasm/c_stack.hpp"
#include "common/wasm/module.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    const auto module = ferry::load_module({bytes, bytes + size});
    ferry::find_c_stack(*module);
    for (uint32_t i = 0; i < module->functions.size(); ++i) module->function_name(i);
  } catch (const ferry::LoadError& error) {
    if (error.offset() > size) std::abort();
  }
  return 0;
}
