// What a walk knows of memory.
#include "profiler/symbolic/memory_model.hpp"

#include <string_view>

namespace ferry::profiler {
namespace {

constexpr uint32_t word_size = 4;
constexpr double max_copied_bytes = 128;
/// How far a write whose end is not a known number is guessed to reach, at least.
constexpr double reach_from_pointer = 64;
constexpr double reach_from_constant = 4;

bool is_signed_load(Opcode opcode) { return std::string_view(mnemonic(opcode)).ends_with("_s"); }

}  // namespace

std::optional<Extent> extent_of(Solver& solver, const Access& access) {
  const std::optional<Polynomial> end = solver.upper(access.address + access.size, access.premises);
  const auto begin = end ? solver.lower(access.address, access.premises) : std::nullopt;
  return begin ? std::optional(Extent{*begin, *end}) : std::nullopt;
}

Polynomial closed_part(const Polynomial& address) {
  std::vector<Term> terms;
  for (const Term& term : address.terms()) {
    if (Atoms::is_closed(Polynomial::sum_of({term}))) terms.push_back(term);
  }
  return Polynomial::sum_of(std::move(terms));
}

MemoryModel::MemoryModel(Solver& solver)
    : solver_(solver),
      atoms_(solver.atoms),
      stack_pointer_(atoms_.formula(Operation::stack_pointer)) {}

std::optional<double> MemoryModel::frame_offset(const Polynomial& address) const {
  return (address - stack_pointer_).as_constant();
}

Polynomial MemoryModel::unknown(const Polynomial& address, Opcode opcode) {
  const OpcodeInfo& about = info(opcode);
  if (opcode == Opcode::i32_load || opcode == Opcode::i64_load) {
    return atoms_.unknown(opcode == Opcode::i64_load, Atom::Kind::loaded, {address});
  }
  const auto values = static_cast<double>(uint64_t{1} << (8 * about.access_size));
  const double lowest = is_signed_load(opcode) ? -values / 2 : 0;
  return atoms_.between(lowest, lowest + values - 1);
}

Polynomial MemoryModel::load(const Polynomial& address, Opcode opcode) {
  const uint32_t size = info(opcode).access_size;
  if (!Atoms::is_closed(address)) return unknown(address, opcode);
  const bool changes = changing_.contains(address);
  if (const std::optional<double> offset = frame_offset(address)) {
    const auto slot = slots_.find(*offset);
    // A narrow store may have cut its value short, which is unlikely for a `short` that is known.
    const bool found = slot != slots_.end() && slot->second.size == size &&
                       (size >= word_size || (size == 2 && Atoms::is_closed(slot->second.value)));
    if (!found && opcode == Opcode::i64_load && load(address + word_size, Opcode::i32_load) == 0) {
      // A small constant, which was stored as two words.
      const Polynomial low = load(address, Opcode::i32_load);
      if (low.as_constant() >= 0) return low;
    }
    if (!found) return unknown(address, opcode);
    // A pointer that is stepped stays in its object.
    return changes ? slot->second.value + atoms_.unknown(size > word_size) : slot->second.value;
  }
  const bool is_word = opcode == Opcode::i32_load || opcode == Opcode::i64_load32_s;
  // As advice, a `short` is taken not to be negative: it may be a picture's width.
  const bool may_be_negative = is_signed_load(opcode) && (size == 1 || solver_.rigorous());
  if (!is_word && (size >= word_size || may_be_negative)) return unknown(address, opcode);
  if (changes && (solver_.rigorous() || !is_word)) return unknown(address, opcode);
  const Operation operation = is_word     ? Operation::load32
                              : size == 1 ? Operation::load8
                                          : Operation::load16;
  const Polynomial first = atoms_.formula(operation, {address});
  if (changes) return atoms_.choice({{first}, {unknown(address, opcode)}}).value_or(first);
  steady_[address] = std::max(steady_[address], size);
  return first;
}

void MemoryModel::store(const Polynomial& address, uint32_t size, const Polynomial& value,
                        AtomId loop, bool nested) {
  const std::optional<double> offset = frame_offset(address);
  if (solver_.rigorous() || !offset) return;
  const auto [entry, is_new] = slots_.try_emplace(*offset, Slot{value, size, loop});
  Slot& slot = entry->second;
  if (is_new || (slot.value == value && slot.size == size)) return;
  if (loop > slot.loop) {
    // Loads earlier in that loop gave the wrong value.
    if (!changing_.contains(address)) steady_[address] = 0;
  } else if (nested && slot.size == size) {
    slot.value = atoms_.choice({{slot.value}, {value}}).value_or(atoms_.unknown(size > word_size));
  } else {
    slot = {value, size, loop};
  }
}

void MemoryModel::copy(const Polynomial& to, const Polynomial& from, const Polynomial& size,
                       AtomId loop) {
  const double bytes = std::min(size.as_constant().value_or(0), max_copied_bytes);
  if (solver_.rigorous() || !frame_offset(to)) return;
  for (uint32_t done = 0; done + word_size <= bytes; done += word_size) {
    store(to + done, word_size, load(from + done, Opcode::i32_load), loop, false);
  }
}

void MemoryModel::forget(const Polynomial& address) {
  if (const std::optional<double> offset = frame_offset(address)) slots_.erase(*offset);
}

void MemoryModel::drop_frames_below(const Polynomial& stack_pointer) {
  if (const std::optional<double> offset = frame_offset(stack_pointer)) {
    slots_.erase(slots_.begin(), slots_.lower_bound(*offset));
  }
}

void MemoryModel::mark_overwritten(const Access& write) {
  const std::optional<Extent> extent = extent_of(solver_, write);
  const Polynomial begin = extent ? extent->begin : closed_part(write.address);
  const double guess = begin.as_constant() ? reach_from_constant : reach_from_pointer;
  const double reach = extent ? (extent->end - begin).as_constant().value_or(guess) : guess;
  atoms_.spend(steady_.size());
  for (const auto& [address, size] : steady_) {
    if (address.leading() != begin.leading()) continue;
    const std::optional<double> distance = (address - begin).as_constant();
    if (distance && *distance + size > 0 && *distance < reach) changing_.insert(address);
  }
}

bool MemoryModel::start_again() {
  const size_t known = changing_.size();
  const size_t conditions = solver_.conditions.size();
  for (const auto& [address, size] : steady_) {
    if (size == 0) changing_.insert(address);
  }
  for (const Access& access : accesses_) {
    if (access.write && !steady_.empty() && !frame_offset(access.address)) mark_overwritten(access);
  }
  solver_.conditions.resize(conditions);
  if (changing_.size() == known) return false;
  accesses_.clear();
  steady_.clear();
  slots_.clear();
  solver_.conditions.clear();
  return true;
}

}  // namespace ferry::profiler
