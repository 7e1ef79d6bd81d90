// Builds a function's IR in one pass over its bytecode, by running it on node ids.

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "common/ir/ir.hpp"
#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/opcode_sets.hpp"

namespace ferry::ir {
namespace {

/// Every branch costs a step for each local. Real functions stay a hundred times below this.
constexpr uint64_t step_limit = 30'000'000;

struct EdgeRef {
  BlockId block = 0;
  uint32_t edge = 0;
};

/// An open block, loop or if. Its slots are the locals, then the values that a branch carries.
struct Label {
  Opcode opcode = Opcode::block;
  BlockType type;
  size_t height = 0;
  BlockId header = 0;  ///< Of a loop.

  std::vector<uint32_t> phi_slots = {};
  std::vector<bool> has_phi = {};
  std::vector<NodeId> merged = {};  ///< Each slot's value at the label.
  std::vector<EdgeRef> incoming = {};

  /// Until an if has reached its else: the block that tests, and the slots at that point.
  std::optional<BlockId> test = {};
  std::vector<NodeId> at_test = {};

  size_t arity() const { return (opcode == Opcode::loop ? type.parameters : type.results).size(); }
};

/// An open try_table.
struct Try {
  Label landing;  ///< Where its exceptions go.
  std::vector<Catch> clauses;
};

class Builder {
 public:
  Builder(const Module& module, uint32_t function, const Throwers& throwers,
          std::optional<uint32_t> stack_pointer, Budget& budget)
      : module_(module), throwers_(throwers), stack_pointer_(stack_pointer), budget_(budget) {
    out_.index = function;
  }

  Function run() && {
    budget_.spend(module_.functions[out_.index].body.size() +
                  module_.functions[out_.index].local_count);
    const FunctionType& type = module_.type_of(out_.index);
    const auto add_parameter = [&](ValueType of) {
      return add({.kind = Kind::parameter, .type = of, .index = NodeId(out_.nodes.size())});
    };
    for (const ValueType parameter : type.parameters) locals_.push_back(add_parameter(parameter));
    const NodeId stack_pointer = stack_pointer_ ? add_parameter(ValueType::i32) : 0;
    for (const LocalGroup& group : module_.functions[out_.index].locals) {
      locals_.insert(locals_.end(), group.count, constant(group.type, {}));
    }
    if (stack_pointer_) locals_.push_back(stack_pointer);
    find_assignments();
    start_block();
    labels_.push_back({.type = {{}, type.results}});
    for (InstructionReader reader(module_, out_.index); !reader.at_end();) {
      out_.blocks.back().instructions += reachable_;
      step(reachable_ ? reader.next() : reader.skip_to_end_of_block());
    }
    if (stack_pointer_) stack_.push_back(locals_.back());
    if (reachable_) finish(Exit::leave, stack_);
    remove_dead_code(out_);
    return std::move(out_);
  }

 private:
  /// Lists the locals that each loop assigns, since its header needs their phis at once.
  void find_assignments() {
    std::vector<size_t*> ends{nullptr};
    for (InstructionReader reader(module_, out_.index); !reader.at_end();) {
      const Instruction next = reader.next();
      if (next.opcode == Opcode::local_set || next.opcode == Opcode::local_tee) {
        assigned_.push_back(next.index);
      } else if (next.opcode == Opcode::global_set && next.index == stack_pointer_) {
        assigned_.push_back(static_cast<uint32_t>(locals_.size() - 1));
      } else if (next.opcode == Opcode::loop) {
        budget_.spend(node_cost);
        ends.push_back(&(assigned_in_[next.position] = {assigned_.size(), 0}).second);
      } else if (info(next.opcode).has(OpcodeFlags::opens_block)) {
        if (next.opcode == Opcode::try_table && stack_pointer_.value_or(no_global) != no_global) {
          assigned_.push_back(static_cast<uint32_t>(locals_.size() - 1));
        }
        ends.push_back(nullptr);
      } else if (next.opcode == Opcode::end) {
        if (ends.back() != nullptr) *ends.back() = assigned_.size();
        ends.pop_back();
      }
    }
  }

  NodeId add(Node node) {
    budget_.spend(node_cost + node.operands.size());
    return out_.add(std::move(node));
  }

  NodeId constant(ValueType type, Value value) {
    const auto [entry, fresh] = constants_.try_emplace({type, value.low, value.high});
    if (fresh) entry->second = add({.kind = Kind::constant, .type = type, .constant = value});
    return entry->second;
  }

  std::vector<NodeId> pop(size_t count) {
    std::vector<NodeId> top(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return top;
  }

  BlockId current() const { return static_cast<BlockId>(out_.blocks.size() - 1); }

  void start_block() {
    budget_.spend(node_cost);
    out_.blocks.emplace_back();
    reachable_ = true;
  }

  void finish(Exit exit, std::vector<NodeId> operands = {}) {
    out_.blocks.back().exit = exit;
    out_.blocks.back().operands = std::move(operands);
    reachable_ = false;
  }

  void append(Node node) {
    const bool has_value = node.type != ValueType::none;
    node.block = current();
    const NodeId id = add(std::move(node));
    out_.blocks.back().nodes.push_back(id);
    if (has_value) stack_.push_back(id);
  }

  void operation(const Instruction& source, size_t operands, ValueType type) {
    append({.opcode = source.opcode == Opcode::select_typed ? Opcode::select : source.opcode,
            .type = type,
            .lane = source.lane,
            .alignment = source.alignment,
            .index = source.index,
            .table = source.table,
            .offset = source.offset,
            .position = source.position,
            .constant = source.constant,
            .operands = pop(operands)});
  }

  void append_results(std::span<const ValueType> types) {
    for (const ValueType type : types) append({.kind = Kind::result, .type = type});
  }

  void call(Instruction source) {
    const bool is_tail = info(source.opcode).has(OpcodeFlags::ends_flow);
    const bool is_direct = info(source.opcode).immediate == Immediate::function;
    const FunctionType& type =
        is_direct ? module_.type_of(source.index) : module_.types[source.index];
    source.opcode = is_direct ? Opcode::call : Opcode::call_indirect;
    if (stack_pointer_) stack_.push_back(locals_.back());
    operation(source, type.parameters.size() + !is_direct + stack_pointer_.has_value(),
              ValueType::none);
    const bool may_throw = throwers_(source.opcode, source.index);
    const bool unwinds = may_throw && (is_tail || tries_.empty());
    out_.nodes.back().is_tail = is_tail;
    out_.nodes.back().unwinds = unwinds;
    append_results(type.results);
    if (is_tail) return jump(labels_.front());
    if (!may_throw || unwinds) return;
    append({.kind = Kind::thrown, .type = ValueType::i32});
    branch_if(tries_.back().landing);
  }

  std::vector<NodeId> slots(size_t arity) {
    budget_.spend(locals_.size() + arity);
    std::vector<NodeId> all = locals_;
    all.insert(all.end(), stack_.end() - static_cast<ptrdiff_t>(arity), stack_.end());
    return all;
  }

  void restore(const Label& label, const std::vector<NodeId>& all) {
    const auto carried = all.begin() + static_cast<ptrdiff_t>(locals_.size());
    locals_.assign(all.begin(), carried);
    stack_.resize(label.height);
    stack_.insert(stack_.end(), carried, all.end());
  }

  Edge& edge(EdgeRef ref) { return out_.blocks[ref.block].edges[ref.edge]; }

  void add_phi(Label& label, uint32_t slot) {
    if (label.has_phi[slot]) return;
    budget_.spend(sizeof(NodeId) * label.incoming.size());
    for (const EdgeRef ref : label.incoming) edge(ref).arguments.push_back(label.merged[slot]);
    label.merged[slot] = add({.kind = Kind::phi, .type = out_[label.merged[slot]].type});
    label.has_phi[slot] = true;
    label.phi_slots.push_back(slot);
  }

  /// Adds an edge from the current block. Unless the label is an open loop, `place` aims it.
  void link(Label& label) {
    const std::vector<NodeId> now = slots(label.arity());
    if (label.incoming.empty()) {
      label.merged = now;
      label.has_phi.resize(now.size());
    }
    for (uint32_t slot = 0; slot < now.size() && label.opcode != Opcode::loop; ++slot) {
      if (now[slot] != label.merged[slot]) add_phi(label, slot);
    }
    budget_.spend(sizeof(NodeId) * label.phi_slots.size());
    std::vector<Edge>& edges = out_.blocks.back().edges;
    label.incoming.push_back({current(), static_cast<uint32_t>(edges.size())});
    edges.push_back({label.header});
    for (const uint32_t slot : label.phi_slots) edges.back().arguments.push_back(now[slot]);
  }

  void jump(Label& label) {
    link(label);
    finish(Exit::jump);
  }

  /// Starts the block that the label's edges lead to.
  void place(Label& label) {
    start_block();
    label.header = current();
    for (const EdgeRef ref : label.incoming) edge(ref).target = current();
    for (const uint32_t slot : label.phi_slots) {
      out_.nodes[label.merged[slot]].block = current();
      out_.blocks.back().phis.push_back(label.merged[slot]);
    }
    restore(label, label.merged);
  }

  Label& open(const Instruction& source) {
    return labels_.emplace_back(
        Label{source.opcode, source.block, stack_.size() - source.block.parameters.size()});
  }

  void open_loop(const Instruction& source) {
    Label& label = open(source);
    jump(label);
    const auto [first, end] = assigned_in_.at(source.position);
    budget_.spend(end - first);
    for (size_t i = first; i < end; ++i) add_phi(label, assigned_[i]);
    for (size_t slot = locals_.size(); slot < label.merged.size(); ++slot) {
      add_phi(label, static_cast<uint32_t>(slot));
    }
    place(label);
  }

  /// Ends the current block with a branch whose last edge so far leads to a new block.
  void branch_to_next(std::vector<NodeId> condition) {
    out_.blocks.back().edges.push_back({current() + 1});
    finish(Exit::branch, std::move(condition));
    start_block();
  }

  void branch_if(Label& label) {
    std::vector<NodeId> condition = pop(1);
    link(label);
    branch_to_next(std::move(condition));
  }

  void open_if(const Instruction& source) {
    std::vector<NodeId> condition = pop(1);
    Label& label = open(source);
    label.test = current();
    label.at_test = slots(label.type.parameters.size());
    branch_to_next(std::move(condition));
  }

  void start_else(Label& label) {
    if (reachable_) jump(label);
    start_block();
    out_.blocks[*label.test].edges.push_back({current()});
    label.test.reset();
    restore(label, label.at_test);
  }

  void open_try(const Instruction& source) {
    budget_.spend(node_cost + source.catches.size());
    const size_t height = open(source).height;
    tries_.push_back(
        {{.type = {}, .height = height}, {source.catches.begin(), source.catches.end()}});
  }

  /// Ends the current block by passing the pending exception on.
  void unwind() { tries_.empty() ? finish(Exit::unwind) : jump(tries_.back().landing); }

  void raise(const Instruction& source, size_t operands) {
    operation(source, operands, ValueType::none);
    unwind();
  }

  void try_clause(const Catch& clause) {
    const size_t height = stack_.size();
    append({.kind = Kind::caught, .type = ValueType::i32, .index = clause.tag.value_or(any_tag)});
    const NodeId matches = stack_.back();
    if (clause.tag) append_results(module_.type_of_tag(*clause.tag).parameters);
    append({.kind = Kind::result, .type = ValueType::exnref});
    if (!clause.with_reference) stack_.pop_back();
    // A clause counts labels from outside its try_table.
    Label& target = label_at(clause.label + 1);
    if (!clause.tag) return jump(target);
    stack_.push_back(matches);
    branch_if(target);
    stack_.resize(height);
  }

  /// The landing follows the body, so that it lies in none of the body's loops.
  void close_try(Label& label) {
    Try closed = std::move(tries_.back());
    tries_.pop_back();
    if (closed.landing.incoming.empty()) return;
    if (reachable_) jump(label);
    place(closed.landing);
    if (stack_pointer_.value_or(no_global) != no_global) {
      append({.opcode = Opcode::global_get, .type = ValueType::i32, .index = *stack_pointer_});
      locals_.back() = pop(1).front();
    }
    for (size_t i = 0; i < closed.clauses.size() && reachable_; ++i) try_clause(closed.clauses[i]);
    if (reachable_) unwind();
  }

  void close() {
    Label& label = labels_.back();
    if (label.opcode == Opcode::try_table) close_try(label);
    if (label.test) start_else(label);
    if (label.opcode != Opcode::loop && !label.incoming.empty()) {
      if (reachable_) jump(label);
      place(label);
    }
    labels_.pop_back();
  }

  Label& label_at(uint32_t depth) { return labels_[labels_.size() - 1 - depth]; }

  void branch_table(const Instruction& source) {
    std::vector<NodeId> selector = pop(1);
    std::unordered_map<uint32_t, uint32_t> edge_of{{source.index, 0}};
    link(label_at(source.index));
    for (const uint32_t depth : source.targets) {
      const auto [entry, fresh] = edge_of.try_emplace(depth, static_cast<uint32_t>(edge_of.size()));
      if (fresh) link(label_at(depth));
      out_.blocks.back().cases.push_back(entry->second);
    }
    finish(Exit::table, std::move(selector));
  }

  void get_global(const Instruction& source) {
    const Global& global = module_.globals[source.index];
    if (source.index == stack_pointer_) return stack_.push_back(locals_.back());
    if (global.is_mutable || !global.initial_value()) return operation(source, 0, global.type);
    stack_.push_back(constant(global.type, *global.initial_value()));
  }

  void step(const Instruction& source) {
    const OpcodeInfo& about = info(source.opcode);
    switch (as_contextual(source.opcode)) {
      case ContextualOpcode::unreachable:
        out_.blocks.back().position = source.position;
        return finish(Exit::unreachable);
      case ContextualOpcode::nop:
        return;
      case ContextualOpcode::block:
        open(source);
        return;
      case ContextualOpcode::loop:
        return open_loop(source);
      case ContextualOpcode::if_:
        return open_if(source);
      case ContextualOpcode::else_:
        return start_else(labels_.back());
      case ContextualOpcode::end:
        return close();
      case ContextualOpcode::br:
        return jump(label_at(source.index));
      case ContextualOpcode::br_if:
        return branch_if(label_at(source.index));
      case ContextualOpcode::br_table:
        return branch_table(source);
      case ContextualOpcode::return_:
        return jump(labels_.front());
      case ContextualOpcode::call:
      case ContextualOpcode::call_indirect:
      case ContextualOpcode::return_call:
      case ContextualOpcode::return_call_indirect:
        return call(source);
      case ContextualOpcode::try_table:
        return open_try(source);
      case ContextualOpcode::throw_:
        return raise(source, module_.type_of_tag(source.index).parameters.size());
      case ContextualOpcode::throw_ref:
        return raise(source, 1);
      case ContextualOpcode::drop:
        return stack_.pop_back();
      case ContextualOpcode::select:
      case ContextualOpcode::select_typed:
        return operation(source, 3, out_[stack_[stack_.size() - 2]].type);
      case ContextualOpcode::local_get:
        return stack_.push_back(locals_[source.index]);
      case ContextualOpcode::local_set:
        locals_[source.index] = stack_.back();
        return stack_.pop_back();
      case ContextualOpcode::local_tee:
        locals_[source.index] = stack_.back();
        return;
      case ContextualOpcode::global_get:
        return get_global(source);
      case ContextualOpcode::global_set:
        if (source.index != stack_pointer_) return operation(source, 1, ValueType::none);
        locals_.back() = stack_.back();
        return stack_.pop_back();
      case ContextualOpcode::table_get:
        return operation(source, 1, module_.tables[source.table].element);
      case ContextualOpcode::table_set:
        return operation(source, 2, ValueType::none);
      case ContextualOpcode::table_grow:
        return operation(source, 2, ValueType::i32);
      case ContextualOpcode::table_fill:
        return operation(source, 3, ValueType::none);
      case ContextualOpcode::ref_null:
        return stack_.push_back(constant(source.type, {}));
      case ContextualOpcode::ref_is_null:
        return operation(source, 1, ValueType::i32);
      case ContextualOpcode::other:
        if (!about.has(OpcodeFlags::constant)) {
          return operation(source, about.operand_count(), about.result);
        }
        return stack_.push_back(constant(about.result, source.constant));
    }
  }

  const Module& module_;
  const Throwers& throwers_;
  std::optional<uint32_t> stack_pointer_;
  Budget& budget_;
  Function out_;
  /// The locals that the function assigns, in its order, and which of those each loop covers.
  std::vector<uint32_t> assigned_;
  std::unordered_map<uint32_t, std::pair<size_t, size_t>> assigned_in_;
  std::vector<NodeId> locals_;  ///< The stack pointer is the last, if it is a value.
  std::vector<NodeId> stack_;
  std::vector<Label> labels_;
  std::vector<Try> tries_;
  bool reachable_ = true;
  std::map<std::tuple<ValueType, uint64_t, uint64_t>, NodeId> constants_;
};

}  // namespace

Function build(const Module& module, uint32_t function, const Throwers& throwers) try {
  Budget budget(step_limit);
  return Builder(module, function, throwers, std::nullopt, budget).run();
} catch (const OverBudget&) {
  fail("{} is too large to translate", module.function_name(function));
}

Function build(const Module& module, uint32_t function, const Throwers& throwers,
               uint32_t stack_pointer, Budget& budget) {
  return Builder(module, function, throwers, stack_pointer, budget).run();
}

}  // namespace ferry::ir
