// Recognises a loop's counters, derives its length from its test, and groups its addresses.
#include "common/ir/counted_loops.hpp"

#include <algorithm>
#include <unordered_map>

#include "common/ir/linear.hpp"

namespace ferry::ir {
namespace {

/// `start + k * stride` in iteration k. Both consist of nodes from before the loop.
struct Affine {
  Linear start;
  Linear stride;
};

struct Relation {
  Opcode opcode;
  Opcode negated;
  Opcode swapped;
  int direction;  ///< How the left side must move to make it false; zero for either way.
  bool strict;
};

constexpr Relation relations[] = {
    {Opcode::i32_eq, Opcode::i32_ne, Opcode::i32_eq, 0, false},
    {Opcode::i32_ne, Opcode::i32_eq, Opcode::i32_ne, 0, true},
    {Opcode::i32_lt_s, Opcode::i32_ge_s, Opcode::i32_gt_s, 1, true},
    {Opcode::i32_lt_u, Opcode::i32_ge_u, Opcode::i32_gt_u, 1, true},
    {Opcode::i32_le_s, Opcode::i32_gt_s, Opcode::i32_ge_s, 1, false},
    {Opcode::i32_le_u, Opcode::i32_gt_u, Opcode::i32_ge_u, 1, false},
    {Opcode::i32_gt_s, Opcode::i32_le_s, Opcode::i32_lt_s, -1, true},
    {Opcode::i32_gt_u, Opcode::i32_le_u, Opcode::i32_lt_u, -1, true},
    {Opcode::i32_ge_s, Opcode::i32_lt_s, Opcode::i32_le_s, -1, false},
    {Opcode::i32_ge_u, Opcode::i32_lt_u, Opcode::i32_le_u, -1, false},
};

const Relation& relation(Opcode opcode) {
  return *std::ranges::find(relations, opcode, &Relation::opcode);
}

/// `left relation right`, on operands of `type`.
struct Comparison {
  const Relation* relation;
  ValueType type;
  NodeId left;
  NodeId right;
};

class LoopAnalysis {
 public:
  LoopAnalysis(Function& function, BlockId header, BlockId latch)
      : function_(function),
        loop_{.entry = header - 1, .header = header, .latch = latch, .streams = {}},
        emit_(function, loop_.entry) {}

  std::optional<CountedLoop> run() {
    survey();
    find_inductions();
    for (BlockId id = loop_.latch; id >= loop_.header; --id) {
      if (always_[id - loop_.header] && count_at(id)) {
        find_streams();
        return std::move(loop_);
      }
    }
    return std::nullopt;
  }

 private:
  bool is_invariant(NodeId id) const { return !loop_.defines(function_[id]); }

  void survey() {
    size_t exits = 0;
    BlockId furthest = loop_.header;
    for (BlockId id = loop_.header; id <= loop_.latch; ++id) {
      const Block& block = function_.blocks[id];
      always_.push_back(furthest <= id);
      exits += block.edges.empty();
      for (const Edge& edge : block.edges) {
        if (loop_.contains(edge.target)) furthest = std::max(furthest, edge.target);
        exits += !loop_.contains(edge.target);
      }
      for (const NodeId node : block.nodes) loop_.has_effects |= is_effect(function_[node]);
    }
    loop_.sole_exit = exits == 1;
  }

  void find_inductions() {
    const Edge& in = function_.blocks[loop_.entry].edges[0];
    const Edge& back =
        *std::ranges::find(function_.blocks[loop_.latch].edges, loop_.header, &Edge::target);
    const std::vector<NodeId>& phis = function_.blocks[loop_.header].phis;
    for (size_t i = 0; i < phis.size(); ++i) {
      const ValueType type = function_[phis[i]].type;
      if (type != ValueType::i32 && type != ValueType::i64) continue;
      Linear step = linear_(back.arguments[i]).add(linear_(phis[i]), -1);
      if (std::ranges::all_of(step.terms, [&](auto& term) { return is_invariant(term.first); })) {
        if (step.terms.empty()) {
          linear_.note_counter(phis[i], function_.constant(in.arguments[i]).value_or(1),
                               step.constant);
        }
        inductions_[phis[i]] = {linear_(in.arguments[i]), std::move(step)};
      }
    }
  }

  std::optional<Affine> affine(NodeId id) {
    const Linear form = linear_(id);
    Affine result{{.constant = form.constant}, {}};
    for (const auto& [node, coefficient] : form.terms) {
      if (is_invariant(node)) {
        result.start.add(Linear::of(node), coefficient);
      } else if (const auto induction = inductions_.find(node); induction != inductions_.end()) {
        result.start.add(induction->second.start, coefficient);
        result.stride.add(induction->second.stride, coefficient);
      } else {
        return std::nullopt;
      }
    }
    if (function_[id].type == ValueType::i32)
      result = {result.start.narrow(), result.stride.narrow()};
    return result;
  }

  NodeId compute(const Linear& form, ValueType type) {
    NodeId sum = emit_.constant(type, form.constant);
    for (auto [node, coefficient] : form.terms) {
      NodeId term = function_[node].type == type ? node : emit_(Opcode::i32_wrap_i64, {node});
      if (coefficient != 1) {
        term = emit_(of_type(type, Opcode::i32_mul), {term, emit_.constant(type, coefficient)});
      }
      sum =
          function_.constant(sum) == 0 ? term : emit_(of_type(type, Opcode::i32_add), {term, sum});
    }
    return sum;
  }

  /// The comparison that holds when `condition` is not zero or, if `negate`, when it is.
  Comparison comparison(NodeId condition, bool negate) {
    while (function_[condition].is(Opcode::i32_eqz)) {
      condition = function_[condition].operands[0];
      negate = !negate;
    }
    const Node node = function_[condition];
    Comparison found{&relation(Opcode::i32_ne), ValueType::i32, condition,
                     emit_.constant(ValueType::i32, 0)};
    if (node.is(Opcode::i64_eqz)) {
      found = {&relation(Opcode::i32_eq), ValueType::i64, node.operands[0],
               emit_.constant(ValueType::i64, 0)};
    }
    for (const ValueType type : {ValueType::i32, ValueType::i64}) {
      for (const Relation& candidate : relations) {
        if (node.is(of_type(type, candidate.opcode))) {
          found = {&candidate, type, node.operands[0], node.operands[1]};
        }
      }
    }
    if (negate) found.relation = &relation(found.relation->negated);
    return found;
  }

  /// Tries the block's branch as the test that ends the loop.
  bool count_at(BlockId id) {
    const Block& block = function_.blocks[id];
    if (block.exit != Exit::branch) return false;
    const bool stays_if_zero = loop_.contains(block.edges[1].target);
    if (loop_.contains(block.edges[0].target) == stays_if_zero) return false;

    Comparison stay = comparison(block.operands[0], stays_if_zero);
    std::optional<Affine> counter = affine(stay.left);
    std::optional<Affine> bound = affine(stay.right);
    if (!counter || !bound || stay.relation->opcode == Opcode::i32_eq) return false;
    if (counter->stride.is_zero()) {
      std::swap(counter, bound);
      stay.relation = &relation(stay.relation->swapped);
    }
    if (!bound->stride.is_zero() || !counter->stride.terms.empty()) return false;
    const int64_t step = stay.type == ValueType::i32
                             ? static_cast<int32_t>(counter->stride.constant)
                             : static_cast<int64_t>(counter->stride.constant);
    if (step == 0 || step == INT64_MIN || step * stay.relation->direction < 0) return false;

    loop_.test = id;
    count(*stay.relation, stay.type, counter->start, step, bound->start);
    return true;
  }

  void count(const Relation& stay, ValueType type, const Linear& start, int64_t step,
             const Linear& bound) {
    const auto apply = [&](Opcode narrow, NodeId left, NodeId right) {
      return emit_(of_type(type, narrow), {left, right});
    };
    const auto number = [&](int64_t value) { return emit_.constant(type, value); };
    const NodeId from = compute(start, type);
    const NodeId to = compute(bound, type);
    Linear gap = Linear{}.add(Linear{bound}.add(start, -1), step < 0 ? -1 : 1);
    if (stay.direction != 0 && stay.strict) --gap.constant;
    NodeId last = apply(Opcode::i32_div_u, compute(gap, type), number(std::abs(step)));
    if (stay.direction != 0) {
      last = emit_(Opcode::select, {apply(Opcode::i32_add, last, number(1)), number(0),
                                    apply(stay.opcode, from, to)});
    }
    if (type == ValueType::i64) last = emit_(Opcode::i32_wrap_i64, {last});
    loop_.last = emit_(Opcode::i64_extend_i32_u, {last});

    // Whatever went wrong above, the test would then still hold at the supposed end.
    const NodeId moved =
        apply(Opcode::i32_mul, type == ValueType::i64 ? loop_.last : last, number(step));
    loop_.irregular = apply(stay.opcode, apply(Opcode::i32_add, from, moved), to);
  }

  void find_streams() {
    std::map<std::pair<Linear, Linear>, std::pair<size_t, uint64_t>> known;
    for (BlockId id = loop_.header; id <= loop_.latch; ++id) {
      for (const NodeId access : function_.blocks[id].nodes) {
        if (!function_[access].is_access()) continue;
        const std::optional<Affine> address = affine(function_[access].operands[0]);
        if (!address) continue;
        const auto [entry, fresh] =
            known.try_emplace({{address->start.terms}, address->stride}, loop_.streams.size(),
                              address->start.constant);
        if (fresh) {
          loop_.streams.push_back({compute(address->start, ValueType::i32),
                                   compute(address->stride, ValueType::i32),
                                   {}});
        }
        const auto [stream, origin] = entry->second;
        loop_.streams[stream].members.push_back(
            {access, static_cast<int32_t>(address->start.constant - origin),
             always_[id - loop_.header], id > loop_.test});
      }
    }
  }

  Function& function_;
  CountedLoop loop_;
  Emitter emit_;
  std::vector<bool> always_;  ///< For each block of the loop.
  LinearForms linear_{function_};
  std::unordered_map<NodeId, Affine> inductions_;
};

}  // namespace

NodeId Emitter::constant(ValueType type, uint64_t bits) {
  if (type == ValueType::i32) bits = static_cast<uint32_t>(bits);
  const auto [entry, fresh] = constants_.try_emplace({type, bits});
  if (fresh) {
    entry->second = function_.add({.kind = Kind::constant, .type = type, .constant = {bits}});
  }
  return entry->second;
}

NodeId Emitter::operator()(Opcode opcode, std::vector<NodeId> operands) {
  const auto [entry, fresh] = operations_.try_emplace({opcode, operands});
  if (fresh) {
    const ValueType type =
        opcode == Opcode::select ? function_[operands[0]].type : info(opcode).result;
    entry->second = function_.add(
        {.opcode = opcode, .type = type, .block = block_, .operands = std::move(operands)});
    function_.blocks[block_].nodes.push_back(entry->second);
  }
  return entry->second;
}

std::vector<CountedLoop> find_counted_loops(Function& function) {
  std::vector<uint32_t> back_edges(function.blocks.size());
  for (BlockId id = 0; id < function.blocks.size(); ++id) {
    for (const Edge& edge : function.blocks[id].edges) back_edges[edge.target] += edge.target <= id;
  }
  std::vector<CountedLoop> loops;
  const std::vector<Loop> all = find_loops(function);
  for (const Loop& loop : all) {
    const bool is_innermost = &loop == &all.back() || !loop.contains((&loop)[1].header);
    if (!is_innermost || back_edges[loop.header] != 1) continue;
    auto counted = LoopAnalysis(function, loop.header, loop.last).run();
    if (counted) loops.push_back(std::move(*counted));
  }
  return loops;
}

}  // namespace ferry::ir
