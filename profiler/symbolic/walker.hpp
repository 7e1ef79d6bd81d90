// Runs a function symbolically: each instruction once, with polynomials for values and a counter
// for each loop. What a call does is left to a subclass.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/wasm/module.hpp"
#include "profiler/program/flow_graph.hpp"
#include "profiler/symbolic/arithmetic.hpp"
#include "profiler/symbolic/memory_model.hpp"

namespace ferry::profiler {

struct Call {
  std::optional<uint32_t> function;  ///< Nothing for an indirect call.
  uint32_t type = 0;                 ///< Of an indirect call, as is the next.
  Polynomial element;
  std::vector<Polynomial> arguments;
  Polynomial stack_pointer;
  Premises premises = Premises::none;
};

struct Return {
  std::optional<Polynomial> result;
  std::optional<Polynomial> stack_pointer;  ///< Nothing if it never returns.
};

class Walker {
 public:
  Walker(const Module& module, Solver& solver)
      : module_(module), solver_(solver), atoms_(solver.atoms), memory_(solver) {}
  virtual ~Walker() = default;

  /// Walks `function` with its own arguments, twice if its first walk trusted a load wrongly.
  void run(uint32_t function, const FlowGraph& graph);
  const MemoryModel& memory() const { return memory_; }

 protected:
  struct OpenLoop {
    AtomId counter = no_atom;
    /// Its test may not limit it, but it ends soon: this is about how many iterations it has.
    std::optional<double> brief;
  };

  /// Gives the first result, if anything is known of it.
  virtual std::optional<Polynomial> on_call(const Call& call) = 0;
  /// `call` starts the function that `run` was given.
  virtual void on_start(const Call& /*call*/) {}
  virtual void on_grow() {}
  /// Before the loop is in `loops_`, and after it has left.
  virtual void on_loop_begin(const FlowGraph& /*graph*/, const Loop& /*loop*/, OpenLoop /*open*/) {}
  virtual void on_loop_end() {}
  virtual void on_access(const Access& /*access*/) {}
  virtual void on_store(const Polynomial& /*address*/, const Polynomial& /*value*/) {}

  Return walk(const FlowGraph& graph, const Call& call);
  void access(Access access);
  /// As memory.copy does, or without `from` as memory.fill does.
  void move_bytes(const Polynomial& to, const std::optional<Polynomial>& from,
                  const Polynomial& size, Premises premises);
  AtomId innermost_loop() const { return loops_.empty() ? no_atom : loops_.back().counter; }

  const Module& module_;
  Solver& solver_;
  Atoms& atoms_;
  MemoryModel memory_;
  std::vector<OpenLoop> loops_;  ///< Those of callers too, outermost first.

 private:
  class Activation;
};

}  // namespace ferry::profiler
