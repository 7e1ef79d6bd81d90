// What the arguments of clang's OpenMP calls mean, and the lowering of those that stand alone.
#pragma once

#include <string>

#include "compiler/pass/ir_tools.hpp"

namespace ferry::pass {

/// Begins the names of the functions that clang makes for a `target` construct.
inline constexpr llvm::StringLiteral target_prefix = "__omp_offloading_";

/// Whether clang or this pass made `function` for an OpenMP construct.
bool is_outlined(const llvm::Function& function);

bool is_supported_openmp_call(llvm::StringRef callee);

/// Calls a function of compiler/guest/openmp/settings.c that gives 32 bits.
llvm::Value* ask_setting(Builder& builder, llvm::StringRef name,
                         llvm::ArrayRef<llvm::Value*> arguments = {});

/// The `ident_t` that is the first argument of every call.
struct Directive {
  static constexpr uint32_t sections = 0x400;

  explicit Directive(const llvm::CallInst& call);

  uint32_t flags = 0;
  std::string file;
  /// The source function that the directive is in.
  std::string function;
  uint32_t line = 0;

  /// `function:line`
  std::string name() const;
};

/// A call that starts a work-sharing loop. Clang has numbered its iterations from zero.
class LoopStart {
 public:
  static bool matches(const llvm::Value& value);
  explicit LoopStart(llvm::CallInst& call) : call_(&call) {}

  llvm::CallInst& call() const { return *call_; }
  /// Whether the call itself gives the thread its share. Otherwise `__kmpc_dispatch_next` does.
  bool is_static() const;
  bool is_ordered() const;

  /// Whether the loop is its region's only statement, as in `parallel for`. It can be told only
  /// from debug information, so `note_scope` must be called while that is there.
  bool is_whole_region() const;
  void note_scope() const;

  /// Whether each thread gets one range at most.
  bool is_one_block_each() const;

  // These insert code, which must go just before the call.
  llvm::Value* count(Builder& builder) const;
  llvm::Value* schedule(Builder& builder) const;  ///< An omp::Schedule.
  llvm::Value* chunk(Builder& builder) const;

  /// The type of the iteration number.
  llvm::Type* counter_type() const;

 private:
  uint32_t kind() const;

  llvm::CallInst* call_;
};

/// Lowers every call but those of regions and tasks.
void lower_remaining_calls(llvm::Module& module);

}  // namespace ferry::pass
