// Reads the symbol table that wasm-ld leaves in the custom section `linking` under --emit-relocs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/wasm/module.hpp"

namespace ferry::profiler {

inline constexpr std::string_view linking_section = "linking";

/// Only defined symbols. The names point into the module.
struct SymbolTable {
  struct Function {
    std::string_view name;
    uint32_t index = 0;
  };
  struct Data {
    std::string_view name;
    uint32_t address = 0;
    uint32_t size = 0;
    uint32_t number = 0;  ///< Its place in the table, by which relocations name it.
  };
  std::vector<Function> functions;
  std::vector<Data> data;
};

/// Empty if the module has none. Throws Error if it is malformed.
SymbolTable read_symbol_table(const Module& module);

}  // namespace ferry::profiler
