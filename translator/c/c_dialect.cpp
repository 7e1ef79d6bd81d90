#include "translator/c/c_dialect.hpp"

#include <fmt/format.h>

#include "common/wasm/opcode_sets.hpp"
#include "translator/dead_ends.hpp"
#include "translator/dialect.hpp"
#include "translator/loop_tuning.hpp"

namespace ferry {
namespace {

bool compares_unsigned(const ir::Node& node) {
  using enum Opcode;
  return node.is(i32_lt_u) || node.is(i32_le_u) || node.is(i32_gt_u) || node.is(i32_ge_u);
}

class CDialect final : public Dialect {
 public:
  CDialect(UnitSymbols& symbols, const ir::Function& function, const std::set<ir::NodeId>& polled)
      : symbols_(symbols), function_(function), polled_(polled), used_(function.nodes.size()) {
    const auto use = [&](const std::vector<ir::NodeId>& ids) {
      for (const ir::NodeId id : ids) used_[id] = true;
    };
    for (const ir::Block& block : function.blocks) {
      for (const ir::NodeId id : block.nodes) {
        const std::vector<ir::NodeId>& operands = function[id].operands;
        use(operands);
        if (function[id].is_access()) {
          unsigned_.insert(operands[0]);
          const ir::Node& address = function[operands[0]];
          if (address.is_wide()) first_twin_ = std::min(first_twin_, address.block);
        }
        if (function[id].is(Opcode::select) && compares_unsigned(function[operands[2]])) {
          unsigned_.insert({id, operands[0], operands[1]});
        }
      }
      for (const ir::Edge& edge : block.edges) use(edge.arguments);
      use(block.operands);
    }
  }

  /// gcc vectorises a reduction only if its variable has the sign of its operator, and spends an
  /// instruction on each signed address. Outside tuned loops the conversions only cost it time.
  bool is_signed(ir::NodeId id) const override {
    return function_[id].block >= first_twin_ && !unsigned_.contains(id);
  }

  /// Any float is hidden, which costs nothing here, since others may add up to an idle one.
  bool hides(ValueType type, uint64_t bits, bool is_idle) override {
    if (!is_idle && type != ValueType::f32 && type != ValueType::f64) return false;
    symbols_.hidden.emplace(type, bits);
    return true;
  }

  std::string read(const Access& access, std::string_view target) override {
    // A load that is not used is there for its trap.
    const auto id = static_cast<ir::NodeId>(&access.node - function_.nodes.data());
    const bool kept = !used_[id] || polled_.contains(id);
    return fmt::format("{}{} = {}{};", check(access), target, kept ? "KEPT_" : "", place(access));
  }

  std::string write(const Access& access, std::string_view source) override {
    // A store that takes several instructions must fault before the first, or not at all.
    const bool is_split = writer().target().architecture == Target::Architecture::armhf &&
                          access.size > sizeof(uint32_t) && !is_in_stream(access);
    return fmt::format("{}{}({}, {});", check(access), is_split ? "PROBED_STORE" : "STORE",
                       place(access), source);
  }

  std::string leave(Operands results) override {
    return symbols_.leave(results, symbols_.type_of(function_.index));
  }

  std::string effect(const ir::Node& node, Operands operands, Operands results) override {
    const auto serve = [&](std::initializer_list<uint32_t> immediates) {
      std::vector<std::string> arguments(operands.begin(), operands.end());
      for (const uint32_t immediate : immediates) arguments.push_back(std::to_string(immediate));
      return symbols_.assign(
          results, fmt::format("SERVE({}{})", macro_name(node.opcode), after_commas(arguments)), 0);
    };
    switch (as_effect(node.opcode)) {
      case EffectOpcode::call:
        return call(node.index, operands, results);
      case EffectOpcode::call_indirect:
        return call_indirect(node, operands, results);
      case EffectOpcode::global_get:
        return global_get(node.index, results[0]);
      case EffectOpcode::global_set:
        return global_set(node, operands[0]);
      case EffectOpcode::memory_size:
        return fmt::format("{} = MEMORY_PAGES;", results[0]);
      case EffectOpcode::memory_copy:
        return fmt::format("MEMORY_COPY({});", fmt::join(operands, ", "));
      case EffectOpcode::memory_fill:
        return fmt::format("MEMORY_FILL({});", fmt::join(operands, ", "));
      case EffectOpcode::memory_grow:
        return serve({});
      case EffectOpcode::memory_init:
      case EffectOpcode::data_drop:
      case EffectOpcode::elem_drop:
        return need_tables() + serve({node.index});
      case EffectOpcode::table_size:
        return need_tables(writer().calls().changes_tables()) + serve({node.table});
      case EffectOpcode::table_get:
      case EffectOpcode::table_set:
      case EffectOpcode::table_grow:
      case EffectOpcode::table_fill:
        return need_tables() + serve({node.table});
      case EffectOpcode::table_copy:
      case EffectOpcode::table_init:
        return need_tables() + serve({node.table, node.index});
      case EffectOpcode::return_call:
      case EffectOpcode::return_call_indirect:
      case EffectOpcode::atomic:
      case EffectOpcode::other:
        break;
    }
    fail("the C dialect has no {}", mnemonic(node.opcode));
  }

 private:
  const UnitWriter& writer() const { return symbols_.writer; }
  const Module& module() const { return symbols_.module(); }

  std::string need_tables(bool needed = true) const {
    return needed && writer().target().side == Target::Side::server ? "SERVE(NEED_TABLES, 0); "
                                                                    : "";
  }

  /// A tuned loop has checked its streams before it starts.
  bool is_in_stream(const Access& access) const {
    return function_[access.node.operands[0]].type == ValueType::i64;
  }

  std::string check(const Access& access) const {
    if (!writer().target().explicit_bounds || is_in_stream(access)) return "";
    const uint64_t least_limit = uint64_t{module().memory->min} * page_size;
    const uint64_t offset = access.node.offset;
    const std::optional<uint64_t> constant = function_.constant(access.node.operands[0]);
    if (constant && *constant + offset < least_limit) return "";
    // Accesses that differ only in a small offset get the same check, which the compiler makes
    // once.
    if (offset + sizeof(Value) <= FERRY_MEMORY_MARGIN) {
      return fmt::format("CHECK_BELOW({}, instance.memory_limit); ", access.address);
    }
    return fmt::format(
        fmt::runtime(offset <= least_limit ? "CHECK_BELOW({}, instance.memory_limit - {}u); "
                                           : "CHECK_BELOW((u64){} + {}u, instance.memory_limit); "),
        access.address, offset);
  }

  std::string place(const Access& access) const {
    std::string pointer = fmt::format("ADDRESS({})", access.address);
    if (is_in_stream(access)) {
      const ir::Node& address = function_[access.node.operands[0]];
      const ir::Node& now = function_[address.operands[0]];
      pointer = fmt::format("STREAM(v{}) + (s64)v{} + {}l", now.operands[0], now.operands[1],
                            function_[address.operands[1]].constant.low);
    }
    return fmt::format("AT({}, {} + {}ul)", access.type, pointer, access.node.offset);
  }

  std::string call(uint32_t callee, Operands operands, Operands results) {
    if (callee == dead_end) return "SERVE(DEAD_END, 0); __builtin_unreachable();";
    if (callee < module().imported_functions() &&
        omp::import_of(module(), callee) == omp::Import::worker) {
      return fmt::format("{} = CONTEXT->worker;", results[0]);
    }
    const uint32_t type = symbols_.type_of(callee);
    std::string code = fmt::format("fn{}", callee);
    if (!symbols_.defined.contains(callee) && !symbols_.copied.contains(callee)) {
      const auto link = symbols_.links.try_emplace(callee, symbols_.links.size()).first;
      symbols_.stubs.insert(type);
      code = fmt::format("((t{}*)links[{}].code)", type, link->second);
    }
    // One decision stands for a whole recursion.
    const bool passes = callee == function_.index && writer().may_be_intercepted(callee);
    return fmt::format("t[1] = {}; {}", callee + 1 + (passes ? FERRY_PASSED : 0),
                       make_call(code, type, operands, results));
  }

  std::string call_indirect(const ir::Node& node, Operands operands, Operands results) {
    const uint32_t type = module().canonical_types[node.index];
    symbols_.stubs.insert(type);
    const std::string finder =
        node.table == 0 ? "find_element(t" : fmt::format("ask_for_element(t, {}", node.table);
    const std::string code =
        fmt::format("((t{0}*){1}, {2}, {0}, (FerryCode*)stub{0}))", type, finder, operands.back());
    return need_tables(writer().calls().changes_tables()) +
           make_call(code, type, operands.first(operands.size() - 1), results);
  }

  std::string make_call(std::string_view code, uint32_t type, Operands operands,
                        Operands results) const {
    const std::string text = fmt::format("{}(t + 1{})", code, after_commas(operands));
    return symbols_.assign(results, text, type) + " t[1] = 0;";
  }

  bool is_stack_pointer(uint32_t global) const {
    return writer().c_stack() && writer().c_stack()->pointer_global == global;
  }

  std::string global_place(uint32_t global) const {
    return fmt::format("AT({}, instance.globals[{}])", c_type(module().globals[global].type),
                       global);
  }

  /// A device's references mean nothing on the server, so a global that holds one counts as a
  /// table.
  std::string global_guard(uint32_t global) const {
    return need_tables(is_reference(module().globals[global].type));
  }

  std::string global_get(uint32_t global, std::string_view target) const {
    if (global == ir::memory_limit_global) {
      return fmt::format("{} = instance.memory_limit;", target);
    }
    if (is_stack_pointer(global)) return fmt::format("{} = CONTEXT->stack_pointer;", target);
    return fmt::format("{}{} = {};", global_guard(global), target, global_place(global));
  }

  /// The check of a new value for the C stack pointer. One that the pointer has had needs none,
  /// and one that is just below such a value can only be too low, or have wrapped around.
  std::string check_stack_pointer(ir::NodeId id, std::string_view value) const {
    uint32_t lowered = 0;
    for (int step = 0; step < 4; ++step) {
      const ir::Node& node = function_[id];
      if (node.is(Opcode::global_get) && is_stack_pointer(node.index) && lowered <= INT32_MAX) {
        return lowered == 0 ? "" : fmt::format("CHECK_FRAME((u32)v{}, {}); ", id, lowered);
      }
      if (!node.is(Opcode::i32_add) && !node.is(Opcode::i32_sub)) break;
      const std::optional<uint64_t> distance = function_.constant(node.operands[1]);
      if (!distance) break;
      lowered += static_cast<uint32_t>(node.is(Opcode::i32_sub) ? *distance : -*distance);
      id = node.operands[0];
    }
    return fmt::format("CHECK_STACK_POINTER({}); ", value);
  }

  std::string global_set(const ir::Node& node, std::string_view source) const {
    if (!is_stack_pointer(node.index)) {
      return fmt::format("{}{} = {};", global_guard(node.index), global_place(node.index), source);
    }
    std::string text = fmt::format("{}CONTEXT->stack_pointer = {};",
                                   check_stack_pointer(node.operands[0], source), source);
    if (!writer().may_clear_frames()) return text;
    return fmt::format("if (instance.clears_frames) SERVE(CLEAR_FRAME, {}); else {{ {} }}", source,
                       text);
  }

  UnitSymbols& symbols_;
  const ir::Function& function_;
  const std::set<ir::NodeId>& polled_;
  std::vector<bool> used_;
  std::set<ir::NodeId> unsigned_;
  ir::BlockId first_twin_ = UINT32_MAX;  ///< The twins of tuned loops come last.
};

}  // namespace

std::string write_c_body(const ir::Function& function, const std::set<ir::NodeId>& polled,
                         UnitSymbols& symbols) {
  CDialect dialect(symbols, function, polled);
  return "u8* pointer;\n" + write_body(function, dialect);
}

}  // namespace ferry
