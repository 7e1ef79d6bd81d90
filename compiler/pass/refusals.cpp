// Recognises unsupported constructs by the functions that clang calls for them.
#include "compiler/pass/steps.hpp"

#include <llvm/IR/InstIterator.h>

#include <set>

#include "compiler/pass/ir_tools.hpp"
#include "compiler/pass/openmp_calls.hpp"

namespace ferry::pass {

using namespace llvm;

namespace {

struct Construct {
  StringLiteral callee_prefix;
  StringLiteral name;
};

constexpr Construct later_openmp[] = {
    {"__tgt_interop", "interop"},
    {"__kmpc_set_thread_limit", "target thread_limit"},
    {"__kmpc_taskred_modifier", "reduction(task)"},
    {"__kmpc_task_reduction_modifier", "reduction(task)"},
    {"__kmpc_masked", "masked"},
    {"__kmpc_end_masked", "masked"},
    {"__kmpc_task_allow_completion", "detach"},
    {"__kmpc_omp_reg_task_with_affinity", "affinity"},
    {"__kmpc_alloc", "allocate"},
    {"__kmpc_aligned_alloc", "allocate"},
    {"__kmpc_free", "allocate"},
    {"__kmpc_error", "error"},
};

std::string objection_to_openmp(StringRef construct) {
  return ("OpenMP's '" + construct +
          "' is not supported: Ferry implements OpenMP 4.5, and -fno-openmp ignores directives; "
          "see docs/openmp.md")
      .str();
}

/// Empty if a call of `callee` is fine.
std::string objection_to(const Function& callee) {
  const StringRef name = callee.getName();
  if (is_supported_openmp_call(name)) return "";
  const auto* construct = find_if(
      later_openmp, [&](const Construct& entry) { return name.starts_with(entry.callee_prefix); });
  if (construct != std::end(later_openmp) || name.starts_with("__kmpc_")) {
    return objection_to_openmp(construct != std::end(later_openmp) ? construct->name : name);
  }
  return "";
}

/// Old C may call a function without a prototype. The backend bridges missing and spare arguments,
/// but traps on one of another type, and gives all calls of another file's function one type.
std::string objection_to_arguments(const CallBase& call, const Function& callee) {
  if (call.getFunctionType() == callee.getFunctionType()) return "";
  const auto differ = [](const auto& pair) {
    const auto kind = [](const Type* type) {
      return type->isPointerTy() || (type->isIntegerTy() && type->getIntegerBitWidth() <= 32)
                 ? nullptr
                 : type;
    };
    return kind(std::get<0>(pair)) != kind(std::get<1>(pair));
  };
  const ArrayRef<Type*> passed = call.getFunctionType()->params();
  const auto is_other_call = [&](const User* user) {
    const auto* other = dyn_cast<CallBase>(user);
    return other != nullptr && other->getCalledOperand() == &callee &&
           (other->arg_size() != call.arg_size() ||
            any_of(zip(other->getFunctionType()->params(), passed), differ));
  };
  const bool conflicts = callee.hasFnAttribute("no-prototype")
                             ? any_of(callee.users(), is_other_call)
                             : any_of(zip(callee.getFunctionType()->params(), passed), differ);
  if (!conflicts) return "";
  return ("'" + callee.getName() +
          "' is called with arguments of the wrong number or type; declare it with its parameters")
      .str();
}

std::string objection_to(const Instruction& instruction) {
  // Clang misses some assignments to such a variable. The spelling of its type is clang's.
  const auto* field = dyn_cast<GetElementPtrInst>(&instruction);
  const auto* type =
      field != nullptr ? dyn_cast<StructType>(field->getSourceElementType()) : nullptr;
  if (type != nullptr && type->hasName() &&
      type->getName().starts_with("struct.lasprivate.conditional")) {
    return objection_to_openmp("lastprivate(conditional)");
  }
  const auto* call = dyn_cast<CallBase>(&instruction);
  const auto* callee = call != nullptr ? dyn_cast<Function>(call->getCalledOperand()) : nullptr;
  if (callee == nullptr) return "";
  if (callee->getName() == "setjmp" && call->getOperandBundle(LLVMContext::OB_funclet)) {
    return "'setjmp' cannot be called in a 'catch' block; move it to a function that the block "
           "calls";
  }
  const std::string objection = objection_to(*callee);
  return objection.empty() ? objection_to_arguments(*call, *callee) : objection;
}

}  // namespace

bool refuse_unsupported(Module& module) {
  bool refused = false;
  for (const Function& function : module) {
    // One construct makes several calls.
    std::set<std::string> said;
    for (const Instruction& instruction : instructions(function)) {
      const std::string objection = objection_to(instruction);
      if (objection.empty() || !said.insert(objection).second) continue;
      report(instruction, objection, DS_Error);
      refused = true;
    }
  }
  return refused;
}

}  // namespace ferry::pass
