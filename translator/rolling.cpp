// Guesses the shorter body, runs it symbolically, and compares the outcome with the original's.
//
// Values are sums of atoms, and equal operations on equal values are the same atom. An access also
// depends on the stores before it that it may overlap, so two loops with the same set of stores,
// loads and possible traps leave memory the same.
#include "translator/rolling.hpp"

#include <algorithm>
#include <set>

#include "common/ir/linear.hpp"

namespace ferry::ir {
namespace {

constexpr uint32_t largest_factor = 8;
/// Compilers unroll only small loops. With the next, this bounds the work on hostile code.
constexpr size_t largest_rolled_loop = 300;
constexpr size_t steps_per_node = 200;

/// In place of a round of the shorter loop.
constexpr uint32_t original = UINT32_MAX;
/// The atom for the number of the original's iteration.
constexpr NodeId iteration = UINT32_MAX;

bool is_store(const Node& node) { return node.has(OpcodeFlags::stores); }

class Roller {
 public:
  Roller(const Function& function, const CountedLoop& loop, std::span<const NodeId> needed_after)
      : function_(function), loop_(loop), needed_after_(needed_after) {}

  std::optional<Rolled> run() {
    if (!survey()) return std::nullopt;
    for (uint32_t factor = largest_factor; factor > 1; --factor) {
      if (divides(factor) && try_factor(factor)) return std::move(rolled_);
    }
    return std::nullopt;
  }

 private:
  /// An operator, its immediates, and what it depends on.
  using Operation = std::pair<std::array<uint64_t, 5>, std::vector<Linear>>;

  bool inside(NodeId id) const { return loop_.defines(function_[id]); }

  /// False unless the loop is one straight line but for its test.
  bool survey() {
    for (BlockId id = loop_.header; id <= loop_.latch; ++id) {
      const Block& block = function_.blocks[id];
      if (block.edges.size() != (id == loop_.test ? 2 : 1)) return false;
      if (id != loop_.header && !block.phis.empty()) return false;
      for (const NodeId node : block.nodes) {
        nodes_.push_back(node);
        if (is_store(function_[node])) stores_.push_back(node);
      }
    }
    if (nodes_.size() > largest_rolled_loop) return false;
    steps_left_ = steps_per_node * nodes_.size();
    for (const Stream& stream : loop_.streams) {
      for (const Stream::Member& member : stream.members) in_stream_.insert(member.access);
    }
    sort_phis();
    return true;
  }

  void sort_phis() {
    const Edge& back =
        *std::ranges::find(function_.blocks[loop_.latch].edges, loop_.header, &Edge::target);
    const std::vector<NodeId>& phis = function_.blocks[loop_.header].phis;
    for (size_t i = 0; i < phis.size(); ++i) {
      const Linear step = linear_(back.arguments[i]).add(Linear::of(phis[i]), -1);
      const ValueType type = function_[phis[i]].type;
      if (step.terms.empty() && (type == ValueType::i32 || type == ValueType::i64)) {
        rolled_.counters[phis[i]] = type == ValueType::i32 ? static_cast<int32_t>(step.constant)
                                                           : static_cast<int64_t>(step.constant);
        counted_.insert(phis[i]);
        const NodeId first = function_.blocks[loop_.entry].edges[0].arguments[i];
        first_values_[phis[i]] = first;
        linear_.note_counter(phis[i], function_.constant(first).value_or(1), step.constant);
      } else {
        after_all_[phis[i]] = back.arguments[i];
      }
    }
    for (const NodeId id : nodes_) {
      const auto is_known = [&](NodeId used) { return !inside(used) || counted_.contains(used); };
      if (is_pure(function_, function_[id]) &&
          std::ranges::all_of(function_[id].operands, is_known)) {
        counted_.insert(id);
        rolled_.from_counters.push_back(id);
      }
    }
  }

  bool divides(uint32_t factor) const {
    return stores_.size() % factor == 0 && in_stream_.size() >= factor &&
           std::ranges::all_of(loop_.streams, [&](const Stream& stream) {
             const std::optional<uint64_t> stride = function_.constant(stream.stride);
             return stride && static_cast<int32_t>(*stride) % static_cast<int32_t>(factor) == 0;
           });
  }

  bool try_factor(uint32_t factor) {
    rolled_.factor = factor;
    rolled_.carried.clear();
    values_.clear();
    choose_stores();
    // One phi may depend on another, which has to be found first.
    for (bool found = true; found;) {
      found = false;
      for (const auto& [phi, last] : after_all_) {
        if (!rolled_.carried.contains(phi)) found |= find_next(phi, last);
      }
    }
    return rolled_.carried.size() == after_all_.size() && choose_body() && streams_agree() &&
           same_effects() && find_results();
  }

  /// Looks for the node that, fed back into `phi` again and again, gives `last`.
  bool find_next(NodeId phi, NodeId last) {
    for (const NodeId candidate : nodes_) {
      if (function_[candidate].opcode != function_[last].opcode) continue;
      rolled_.carried[phi] = candidate;
      if (same(candidate, rolled_.factor - 1, last)) return true;
      values_.clear();
    }
    rolled_.carried.erase(phi);
    return false;
  }

  /// The first share of each stream's stores by address, since the compiler may have reordered
  /// them, and the first share of the others.
  void choose_stores() {
    kept_stores_.clear();
    const auto keep_share = [&](const std::vector<std::pair<int64_t, NodeId>>& stores) {
      for (size_t i = 0; i < stores.size() / rolled_.factor; ++i) {
        kept_stores_.push_back(stores[i].second);
      }
    };
    std::vector<std::pair<int64_t, NodeId>> stores;
    for (const NodeId id : stores_) {
      if (!in_stream_.contains(id)) stores.emplace_back(0, id);
    }
    keep_share(stores);
    for (const Stream& stream : loop_.streams) {
      stores.clear();
      const int64_t stride = static_cast<int32_t>(*function_.constant(stream.stride));
      for (const Stream::Member& member : stream.members) {
        const int64_t place = int64_t{member.distance} + function_[member.access].offset;
        if (!is_store(function_[member.access])) continue;
        stores.emplace_back(place * std::clamp<int64_t>(stride, -1, 1), member.access);
      }
      std::ranges::sort(stores);
      keep_share(stores);
    }
  }

  bool choose_body() {
    std::set<NodeId> kept(kept_stores_.begin(), kept_stores_.end());
    for (const auto& [phi, next] : rolled_.carried) kept.insert(next);
    rolled_.body.clear();
    for (auto id = nodes_.rbegin(); id != nodes_.rend(); ++id) {
      if (!kept.contains(*id)) continue;
      const Node& node = function_[*id];
      kept.insert(node.operands.begin(), node.operands.end());
      rolled_.body.push_back(*id);
    }
    std::ranges::reverse(rolled_.body);
    return std::ranges::all_of(rolled_.counters, [&](const auto& counter) {
      return !kept.contains(counter.first) || counter.second % rolled_.factor == 0;
    });
  }

  /// Whether each address advances by its share of the stride, as it does unless a product wraps.
  bool streams_agree() {
    return std::ranges::all_of(loop_.streams, [&](const Stream& stream) {
      const int64_t stride = static_cast<int32_t>(*function_.constant(stream.stride));
      return std::ranges::all_of(stream.members, [&](const Stream::Member& member) {
        const NodeId address = function_[member.access].operands[0];
        std::optional<Linear> expected = value(address, 0);
        if (expected) expected->add({.constant = 1}, stride / rolled_.factor).narrow();
        return expected && value(address, 1) == expected;
      });
    });
  }

  bool same_effects() {
    using Effects = std::set<std::optional<Linear>>;
    Effects before_test;
    Effects all;
    for (const NodeId id : nodes_) {
      if (is_pure(function_, function_[id])) continue;
      all.insert(value(id, original));
      if (function_[id].block <= loop_.test) before_test.insert(value(id, original));
    }
    Effects rolled;
    rolled_.before_test = 0;
    for (uint32_t round = 0; round < rolled_.factor; ++round) {
      const size_t before = rolled.size();
      for (const NodeId id : rolled_.body) {
        if (!is_pure(function_, function_[id])) rolled.insert(value(id, round));
      }
      if (rolled.size() == before) return false;
      if (rolled == before_test) rolled_.before_test = round + 1;
    }
    return rolled_.before_test != 0 && rolled == all && !all.contains(std::nullopt);
  }

  bool find_results() {
    std::vector<NodeId> candidates = rolled_.body;
    for (const auto& [phi, next] : rolled_.carried) candidates.push_back(phi);
    rolled_.results.clear();
    for (const NodeId needed : needed_after_) {
      if (counted_.contains(needed)) continue;
      const auto found = std::ranges::find_if(candidates, [&](NodeId candidate) {
        return same(candidate, rolled_.before_test - 1, needed);
      });
      if (found == candidates.end()) return false;
      rolled_.results[needed] = *found;
    }
    return true;
  }

  /// Whether a node's value in a round of the shorter loop is that of `model` in the original.
  bool same(NodeId id, uint32_t round, NodeId model) {
    if (function_[id].type != function_[model].type) return false;
    const std::optional<Linear> found = value(id, round);
    return found && found == value(model, original);
  }

  std::optional<Linear> value(NodeId id, uint32_t round) {
    const Linear form = linear_(id);
    Linear sum{.constant = form.constant};
    for (const auto& [node, coefficient] : form.terms) {
      const std::optional<Linear> term = inside(node) ? atom(node, round) : Linear::of(node);
      if (!term) return std::nullopt;
      sum.add(*term, coefficient);
    }
    return function_[id].type == ValueType::i32 ? sum.narrow() : sum;
  }

  std::optional<Linear> atom(NodeId id, uint32_t round) {
    if (const auto known = values_.find({id, round}); known != values_.end()) return known->second;
    if (!spend()) return std::nullopt;
    std::optional<Linear> found =
        function_[id].kind == Kind::phi ? phi_value(id, round) : operation_value(id, round);
    if (found) values_[{id, round}] = *found;
    return found;
  }

  std::optional<Linear> phi_value(NodeId phi, uint32_t round) {
    const bool first_round = round == 0 || round == original;
    if (const auto counter = rolled_.counters.find(phi); counter != rolled_.counters.end()) {
      // Compilers give one array several counters, which only this form shows to be related.
      const int64_t step = counter->second;
      Linear now = linear_(first_values_.at(phi)).add(Linear::of(iteration), step);
      if (first_round) return now;
      if (step % rolled_.factor != 0) return std::nullopt;
      return now.add({.constant = round}, step / rolled_.factor);
    }
    if (first_round) return Linear::of(phi);
    const auto next = rolled_.carried.find(phi);
    return next == rolled_.carried.end() ? std::nullopt : value(next->second, round - 1);
  }

  std::optional<Linear> operation_value(NodeId id, uint32_t round) {
    const Node& node = function_[id];
    std::vector<Linear> operands;
    for (const NodeId operand : node.operands) {
      std::optional<Linear> found = value(operand, round);
      if (!found) return std::nullopt;
      operands.push_back(std::move(*found));
    }
    if (node.has(OpcodeFlags::commutes)) std::ranges::sort(operands);
    uint64_t offset = node.offset;
    if (in_stream_.contains(id)) {
      operands[0].add({.constant = std::exchange(offset, UINT64_MAX)}, 1).narrow();
    }
    if (node.is_access() && !add_earlier_stores(id, round, operands.emplace_back())) {
      return std::nullopt;
    }
    const uint64_t kind = uint64_t{static_cast<uint16_t>(node.opcode)} << 8 | node.lane;
    const auto fresh = static_cast<NodeId>(function_.nodes.size() + atoms_.size());
    Operation operation{
        std::array<uint64_t, 5>{kind, node.index, offset, node.constant.low, node.constant.high},
        std::move(operands)};
    return Linear::of(atoms_.try_emplace(std::move(operation), fresh).first->second);
  }

  /// Among the original's accesses, the ids are in program order.
  bool add_earlier_stores(NodeId access, uint32_t round, Linear& sum) {
    for (uint32_t back = 0; back <= (round == original ? 0 : round); ++back) {
      for (const NodeId store : round == original ? stores_ : kept_stores_) {
        if (back == 0 && store >= access) continue;
        if (!spend()) return false;
        if (apart(store, round - back, access, round)) continue;
        const std::optional<Linear> found = atom(store, round - back);
        if (!found) return false;
        sum.add(*found, 1);
      }
    }
    return true;
  }

  bool apart(NodeId one, uint32_t one_round, NodeId other, uint32_t other_round) {
    if (!in_stream_.contains(one) || !in_stream_.contains(other)) return false;
    const Node& first = function_[one];
    const Node& second = function_[other];
    const std::optional<Linear> from = value(first.operands[0], one_round);
    const std::optional<Linear> to = value(second.operands[0], other_round);
    if (!from || !to || from->terms != to->terms) return false;
    const auto gap =
        static_cast<uint32_t>(to->constant + second.offset - from->constant - first.offset);
    return gap >= info(first.opcode).access_size && -gap >= info(second.opcode).access_size;
  }

  bool spend() { return steps_left_ != 0 && --steps_left_ != 0; }

  const Function& function_;
  const CountedLoop& loop_;
  std::span<const NodeId> needed_after_;
  LinearForms linear_{function_};

  std::vector<NodeId> nodes_;
  std::vector<NodeId> stores_;
  std::set<NodeId> in_stream_;
  std::set<NodeId> counted_;               ///< The counters, and what comes from them alone.
  std::map<NodeId, NodeId> first_values_;  ///< Of the counters.
  /// Each other phi's value in the original's next iteration.
  std::map<NodeId, NodeId> after_all_;

  Rolled rolled_;
  std::vector<NodeId> kept_stores_;
  size_t steps_left_ = 0;
  std::map<Operation, NodeId> atoms_;
  std::map<std::pair<NodeId, uint32_t>, Linear> values_;
};

}  // namespace

std::optional<Rolled> roll(const Function& function, const CountedLoop& loop,
                           std::span<const NodeId> needed_after) {
  return Roller(function, loop, needed_after).run();
}

}  // namespace ferry::ir
