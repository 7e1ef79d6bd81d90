// Tells the pointer in an address from the offsets that are added to it.
#pragma once

#include <vector>

#include "profiler/program/program.hpp"
#include "profiler/symbolic/memory_model.hpp"

namespace ferry::profiler {

struct Root {
  enum class Kind : uint8_t {
    frame,       ///< One of the call's own.
    fixed,       ///< `address`, in the data segments.
    pointer,     ///< The closed `atom`: an argument, or a word that is in memory at the start.
    allocation,  ///< The `atom`, made during the call.
    unknown,  ///< Found by following data, from the pointer `atom` or `address` if either is set.
  };
  Kind kind = Kind::unknown;
  AtomId atom = no_atom;
  uint32_t address = 0;
};

class RootFinder {
 public:
  /// For addresses from a walk of `function`.
  RootFinder(const Program& program, Atoms& atoms, uint32_t function)
      : program_(program), atoms_(atoms), facts_(program.facts.function(function)) {}

  /// An access for each pointer that `access` may go through, except null.
  std::vector<Access> cases(const Access& access);
  /// `size` is that of the access, or 0 for an address that is only passed on.
  Root root(const Polynomial& address, double size) const;
  /// The parameter that `atom` is, if any.
  std::optional<uint32_t> parameter(AtomId atom) const;
  /// What the compiler says of that parameter, or null.
  const ParameterFacts* parameter_facts(AtomId atom) const;

 private:
  int likelihood(AtomId id) const;
  uint32_t fixed_address(const Polynomial& address) const;
  Root direct_root(const Polynomial& address, double size) const;

  const Program& program_;
  Atoms& atoms_;
  const FunctionFacts* facts_;
};

}  // namespace ferry::profiler
