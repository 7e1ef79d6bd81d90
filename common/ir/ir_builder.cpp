// Builds a function's IR in one pass over its bytecode, by running it on node ids.

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "common/ir/ir.hpp"
#include "common/ir/loop_assignments.hpp"
#include "common/wasm/instruction_reader.hpp"

namespace ferry::ir {
namespace {

/// Every branch costs a step for each local. Real functions stay a hundred times below this.
constexpr uint64_t step_limit = 30'000'000;
constexpr size_t node_limit = 1'000'000;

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

std::optional<uint32_t> assigned_local(const Instruction& source) {
  const bool sets = source.opcode == Opcode::local_set || source.opcode == Opcode::local_tee;
  return sets ? std::optional(source.index) : std::nullopt;
}

class Builder {
 public:
  Builder(const Module& module, uint32_t function)
      : module_(module), assignments_(module, function, assigned_local) {
    out_.index = function;
  }

  Function run() && {
    const FunctionType& type = module_.type_of(out_.index);
    for (const ValueType local : module_.local_types(out_.index)) {
      const auto index = static_cast<uint32_t>(locals_.size());
      locals_.push_back(index < type.parameters.size()
                            ? add({.kind = Kind::parameter, .type = local, .index = index})
                            : constant(local, {}));
    }
    start_block();
    labels_.push_back({.type = {{}, type.results}});
    for (InstructionReader reader(module_, out_.index); !reader.at_end();) {
      const Instruction instruction = reader.next();
      if (reachable_ || ends_dead_code(instruction.opcode)) step(instruction);
    }
    if (reachable_) finish(Exit::leave, stack_);
    remove_dead_code(out_);
    return std::move(out_);
  }

 private:
  bool ends_dead_code(Opcode opcode) {
    if (info(opcode).immediate == Immediate::block_type) ++dead_labels_;
    if (dead_labels_ == 0) return opcode == Opcode::end || opcode == Opcode::else_;
    if (opcode == Opcode::end) --dead_labels_;
    return false;
  }

  void spend(uint64_t steps) {
    steps_ += steps;
    if (steps_ > step_limit || out_.nodes.size() > node_limit) {
      fail("{} is too large to translate", module_.function_name(out_.index));
    }
  }

  NodeId add(Node node) {
    spend(1 + node.operands.size());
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
            .constant = source.constant,
            .operands = pop(operands)});
  }

  void call(const Instruction& source, const FunctionType& type, size_t extra_operands) {
    operation(source, type.parameters.size() + extra_operands, ValueType::none);
    for (const ValueType result : type.results) append({.kind = Kind::result, .type = result});
  }

  std::vector<NodeId> slots(size_t arity) {
    spend(locals_.size() + arity);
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
    spend(label.incoming.size());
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
    const std::span<const uint32_t> assigned = assignments_.in(source);
    spend(assigned.size());
    for (const uint32_t local : assigned) add_phi(label, local);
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

  void close() {
    Label& label = labels_.back();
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

  void step(const Instruction& source) {
    const OpcodeInfo& about = info(source.opcode);
    switch (source.opcode) {
      case Opcode::unreachable:
        return finish(Exit::unreachable);
      case Opcode::nop:
        return;
      case Opcode::block:
        open(source);
        return;
      case Opcode::loop:
        return open_loop(source);
      case Opcode::if_:
        return open_if(source);
      case Opcode::else_:
        return start_else(labels_.back());
      case Opcode::end:
        return close();
      case Opcode::br:
        return jump(label_at(source.index));
      case Opcode::br_if: {
        std::vector<NodeId> condition = pop(1);
        link(label_at(source.index));
        return branch_to_next(std::move(condition));
      }
      case Opcode::br_table:
        return branch_table(source);
      case Opcode::return_:
        return jump(labels_.front());
      case Opcode::call:
        return call(source, module_.type_of(source.index), 0);
      case Opcode::call_indirect:
        return call(source, module_.types[source.index], 1);
      case Opcode::drop:
        return stack_.pop_back();
      case Opcode::select:
      case Opcode::select_typed:
        return operation(source, 3, out_[stack_[stack_.size() - 2]].type);
      case Opcode::local_get:
        return stack_.push_back(locals_[source.index]);
      case Opcode::local_set:
        locals_[source.index] = stack_.back();
        return stack_.pop_back();
      case Opcode::local_tee:
        locals_[source.index] = stack_.back();
        return;
      case Opcode::global_get:
        return operation(source, 0, module_.globals[source.index].type);
      case Opcode::global_set:
        return operation(source, 1, ValueType::none);
      case Opcode::table_get:
        return operation(source, 1, module_.tables[source.table].element);
      case Opcode::table_set:
        return operation(source, 2, ValueType::none);
      case Opcode::table_grow:
        return operation(source, 2, ValueType::i32);
      case Opcode::table_fill:
        return operation(source, 3, ValueType::none);
      case Opcode::ref_null:
        return stack_.push_back(constant(source.type, {}));
      case Opcode::ref_is_null:
        return operation(source, 1, ValueType::i32);
      case Opcode::i32_const:
      case Opcode::i64_const:
      case Opcode::f32_const:
      case Opcode::f64_const:
      case Opcode::v128_const:
        return stack_.push_back(constant(about.result, source.constant));
      default:
        return operation(source, about.operand_count(), about.result);
    }
  }

  const Module& module_;
  LoopAssignments assignments_;
  Function out_;
  std::vector<NodeId> locals_;
  std::vector<NodeId> stack_;
  std::vector<Label> labels_;
  bool reachable_ = true;
  uint32_t dead_labels_ = 0;
  uint64_t steps_ = 0;
  std::map<std::tuple<ValueType, uint64_t, uint64_t>, NodeId> constants_;
};

}  // namespace

Function build(const Module& module, uint32_t function) { return Builder(module, function).run(); }

}  // namespace ferry::ir
