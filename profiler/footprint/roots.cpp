// Ranks the terms of an address by how likely each is to be the pointer.
#include "profiler/footprint/roots.hpp"

#include <algorithm>

namespace ferry::profiler {
namespace {

constexpr size_t max_cases = 16;
constexpr int max_hops = 8;

bool is_multiplied(const Polynomial& address, AtomId id) { return address.split(id).factor != 1; }

enum Likelihood : uint8_t { never, data, argument, stored, constant_base, certain };

}  // namespace

std::vector<Access> RootFinder::cases(const Access& access) {
  std::vector<Access> found;
  std::vector<Access> pending{access};
  while (!pending.empty()) {
    atoms_.spend();
    Access next = std::move(pending.back());
    pending.pop_back();
    const auto choice = std::ranges::find_if(next.address.terms(), [&](const Term& term) {
      return term.coefficient == 1 && atoms_[term.single()].kind == Atom::Kind::choice;
    });
    if (choice == next.address.terms().end() || found.size() + pending.size() >= max_cases) {
      const bool is_null = next.address != access.address && next.address.as_constant() &&
                           !program_.is_static(fixed_address(next.address));
      if (!is_null) found.push_back(std::move(next));
      continue;
    }
    const AtomId id = choice->single();
    for (const Alternative& alternative : atoms_[id].alternatives) {
      Access& one = pending.emplace_back(next);
      one.address = next.address.substituted(id, alternative.value);
      one.size = next.size.substituted(id, alternative.value);
      one.premises = atoms_.choosing(next.premises, id, alternative);
    }
  }
  return found;
}

std::optional<uint32_t> RootFinder::parameter(AtomId atom) const {
  if (atoms_[atom].operation != Operation::argument) return std::nullopt;
  return static_cast<uint32_t>(atoms_[atom].operands[0].constant_part());
}

const ParameterFacts* RootFinder::parameter_facts(AtomId atom) const {
  const std::optional<uint32_t> index = parameter(atom);
  return index && facts_ && !facts_->parameters.empty() ? &facts_->parameters[*index] : nullptr;
}

int RootFinder::likelihood(AtomId id) const {
  const Atom& atom = atoms_[id];
  if (atom.kind == Atom::Kind::allocation || atom.operation == Operation::stack_pointer)
    return certain;
  if (const ParameterFacts* known = parameter_facts(id)) {
    if (known->shape.element_size != 0) return certain;
    // What a region captures may come without a type.
    if (facts_->role != FunctionFacts::Role::region) return never;
  }
  if (atom.operation == Operation::argument) return argument;
  if (atom.operation == Operation::load32) return stored;
  return atom.kind == Atom::Kind::loaded ? data : never;
}

/// An address inside the variable that is meant, which `a[i - 1]` starts outside of.
uint32_t RootFinder::fixed_address(const Polynomial& address) const {
  const auto start = static_cast<uint32_t>(static_cast<int64_t>(address.constant_part()));
  const Variable* variable = program_.facts.variable_at(start);
  double step = infinity;
  for (const Term& term : address.terms()) {
    if (!term.is_constant() && term.coefficient > 0) step = std::min(step, term.coefficient);
  }
  if (step > signed_words.high) return start;
  const uint32_t next = start + static_cast<uint32_t>(step);
  const bool has_room =
      variable && (start == variable->address || next - variable->address < variable->size);
  return !has_room && program_.facts.variable_at(next) ? next : start;
}

Root RootFinder::direct_root(const Polynomial& address, double size) const {
  AtomId best = no_atom;
  for (const Term& term : address.terms()) {
    const AtomId id = term.single();
    if (id != no_atom && term.coefficient == 1 && likelihood(id) > never &&
        likelihood(id) >= likelihood(best) && !is_multiplied(address, id)) {
      best = id;
    }
  }
  // Only an index of bytes is added without being multiplied first.
  const uint32_t fixed = fixed_address(address);
  const bool is_base =
      best == no_atom ? program_.is_static(fixed) || address.as_constant()
                      : size <= 1 && likelihood(best) < constant_base && program_.is_static(fixed);
  if (is_base) return {Root::Kind::fixed, no_atom, fixed};
  if (best == no_atom) return {};
  const Atom& atom = atoms_[best];
  if (atom.operation == Operation::stack_pointer) return {Root::Kind::frame};
  if (atom.kind == Atom::Kind::allocation) return {Root::Kind::allocation, best};
  return {atom.kind == Atom::Kind::loaded ? Root::Kind::unknown : Root::Kind::pointer, best};
}

Root RootFinder::root(const Polynomial& address, double size) const {
  Root found = direct_root(address, size);
  if (found.kind != Root::Kind::unknown) return found;
  for (int hops = 0; hops < max_hops && atoms_[found.atom].kind == Atom::Kind::loaded; ++hops) {
    Polynomial from = atoms_[found.atom].operands[0];
    if (const AtomId id = from.leading(); atoms_[id].kind == Atom::Kind::choice) {
      from = from.substituted(id, atoms_[id].alternatives[0].value);
    }
    found = direct_root(from, sizeof(uint32_t));
  }
  return {Root::Kind::unknown, found.kind == Root::Kind::pointer ? found.atom : no_atom,
          found.address};
}

}  // namespace ferry::profiler
