// Writes a routine's steps as threaded code, in the layout of shape.hpp.
#include <algorithm>
#include <cstring>

#include "common/base/error.hpp"
#include "vm/interpreter/catalog.hpp"
#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {
namespace {

class Encoder {
 public:
  explicit Encoder(const Routine& routine) : routine_(routine) {
    auto table_label = routine.table_labels.begin();
    for (const Step& step : routine.steps) {
      starts_.push_back(size_);
      if (!routine.clauses.empty() &&
          info(step.opcode).has(OpcodeFlags::calls | OpcodeFlags::throws)) {
        start_range(starts_.back(), step.clause);
      }
      put(step.fused > 1 ? fused_catalog.handlers[step.row] : find_handler(step.shape()));
      for (const Operand& operand : step.operands) put_operand(operand);
      put_operand(step.result);
      if (step.result.place == Place::accumulator) put(step.result.slot);
      if (step.opcode == Opcode::br_table) {
        for (uint64_t i = 0; i <= step.operands[1].bits; ++i) put_label(*table_label++);
      }
    }
  }

  Encoded take() {
    for (const Jump& jump : jumps_) {
      const uint32_t distance = starts_[routine_.labels[jump.label]] - jump.from;
      std::memcpy(&code_[jump.field], &distance, sizeof distance);
    }
    code_.resize(size_);
    code_.shrink_to_fit();
    start_range(size_, no_clause);
    std::vector<CatchClause> clauses = routine_.clauses;
    for (CatchClause& clause : clauses) clause.target = starts_[routine_.labels[clause.target]];
    return {std::move(code_), std::move(starts_), {std::move(ranges_), std::move(clauses)}};
  }

 private:
  struct Jump {
    uint32_t field;
    uint32_t from;
    uint32_t label;
  };

  void start_range(uint32_t start, uint32_t clause) {
    if (clause != (ranges_.empty() ? no_clause : ranges_.back().clause))
      ranges_.push_back({start, clause});
  }

  void make_room() {
    constexpr size_t least = 256;
    constexpr size_t most = INT32_MAX;
    if (code_.size() == most) fail("a function compiles to more than 2 GiB");
    code_.resize(std::clamp(2 * code_.size(), least, most));
  }
  template <typename T>
  void put(T value) {
    if (size_ + sizeof value > code_.size()) make_room();
    write(code_.data() + size_, value);
    size_ += sizeof value;
  }

  void put_label(uint32_t label) {
    jumps_.push_back({size_, starts_.back(), label});
    put(uint32_t{0});
  }

  void put_operand(const Operand& operand) {
    switch (operand.place) {
      case Place::none:
      case Place::accumulator:
      case Place::stack_pointer:
        return;
      case Place::slot:
      case Place::both:
      case Place::thread_global:
        return put(operand.slot);
      case Place::constant:
        if (operand.type == ValueType::v128) return put(routine_.vectors[operand.bits]);
        if (size_of(operand.type) == sizeof(uint64_t)) return put(operand.bits);
        return put(static_cast<uint32_t>(operand.bits));
      case Place::at_slot:
        put(operand.slot);
        [[fallthrough]];
      case Place::at_accumulator:
        return put(operand.bits);
      case Place::at_constant:
        return put(static_cast<uint32_t>(operand.bits >> 32));
      case Place::global:
      case Place::pointer:
        return put(static_cast<uintptr_t>(operand.bits));
      case Place::branch_if:
      case Place::branch_unless:
        return put_label(static_cast<uint32_t>(operand.bits));
    }
  }

  const Routine& routine_;
  std::vector<std::byte> code_;
  uint32_t size_ = 0;             ///< How much of `code_` is written.
  std::vector<uint32_t> starts_;  ///< Of each step.
  std::vector<Jump> jumps_;
  std::vector<CatchTable::Range> ranges_;
};

}  // namespace

Encoded encode(const Routine& routine) { return Encoder(routine).take(); }

SourceMap::SourceMap(Instance& instance, uint32_t function)
    : routine_(plan(instance, function)), starts_(encode(routine_).starts) {}

uint32_t SourceMap::position_at(size_t offset) const {
  return routine_.steps[std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1].position;
}

}  // namespace ferry::interpreter
