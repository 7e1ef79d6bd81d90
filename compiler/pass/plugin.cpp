// The pass plugin that `ferry cc` loads into clang: the order of its steps, and their options.
#include <llvm/IR/DebugInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Support/CommandLine.h>

#include "compiler/pass/source_facts.hpp"
#include "compiler/pass/steps.hpp"

namespace ferry::pass {
namespace {

using namespace llvm;

cl::opt<bool> keep_debug_info("ferry-keep-debug", cl::desc("The user asked for debug information"));
cl::list<std::string> library_option("ferry-library-folder",
                                     cl::desc("Code from this folder is not the user's own"));

/// Runs on the IR as clang wrote it. The driver always asks for debug information, which is where
/// names, lines and types come from.
void lower(Module& module, FunctionAnalysisManager& /*analyses*/) {
  record_source_facts(module, library_option);
  if (refuse_unsupported(module)) return;
  adapt_linkage(module);
  apply_annotations(module);
  lower_openmp(module);
  lower_atomics(module);
  join_funclets(module);
  keep_null_accesses(module);
  if (!keep_debug_info) StripDebugInfo(module);
}

void finish(Module& module, FunctionAnalysisManager& /*analyses*/) {
  mark_thread_local_uses(module);
  join_funclets(module);
  let_jumps_pass_cleanups(module);
  check_dynamic_frames(module);
  mark_constructors(module);
  write_facts_section(module);
}

struct FerryPass : PassInfoMixin<FerryPass> {
  void (*step)(Module&, FunctionAnalysisManager&);

  PreservedAnalyses run(Module& module, ModuleAnalysisManager& analyses) const {
    step(module, analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager());
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

auto adding(decltype(FerryPass::step) step) {
  return [step](ModulePassManager& passes, auto...) { passes.addPass(FerryPass{{}, step}); };
}

void register_steps(PassBuilder& builder) {
  builder.registerPipelineStartEPCallback(adding(lower));
  // Loops can be counted by now, and nothing has been inlined.
  builder.registerPipelineEarlySimplificationEPCallback(adding(keep_boundaries));
  builder.registerOptimizerLastEPCallback(adding(finish));
}

}  // namespace
}  // namespace ferry::pass

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "ferry", FERRY_VERSION, ferry::pass::register_steps};
}
