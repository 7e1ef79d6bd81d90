// Gathers the facts of profiler/program/facts.hpp from debug information, and writes their section.
//
// In between they ride on their function or variable as an attribute, so that they follow it
// through the optimiser and vanish with it.
#pragma once

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/JSON.h>

#include <string>
#include <vector>

namespace ferry::pass {

/// Differs between the object files of a program, even two made from one source.
uint64_t unit_hash(const llvm::Module& module);

/// A parameter as the source declares it. The type is null if it is not known.
struct Declared {
  std::string name;
  const llvm::DIType* type = nullptr;
};

/// Gives facts to every variable, and to each function from outside `library_folders`.
void record_source_facts(llvm::Module& module, llvm::ArrayRef<std::string> library_folders);

/// Empty if there are none.
llvm::json::Object facts_of(const llvm::GlobalObject& symbol);
void add_facts(llvm::GlobalObject& symbol, llvm::json::Object facts);

/// Whether `function` is the user's own, or launches a parallel region.
bool may_be_candidate(const llvm::Function& function);

/// One for each argument of `function`.
std::vector<Declared> declared_parameters(llvm::Function& function);

/// The facts of a parameter that holds the value of a variable, or else its address.
llvm::json::Object parameter_facts(const Declared& variable, bool by_address);

/// Also gives local symbols names that no other object file has.
void write_facts_section(llvm::Module& module);

}  // namespace ferry::pass
