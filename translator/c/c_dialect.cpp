// The C dialect: accesses, calls and effects, and the functions and entries around the bodies.
//
// Generated names: fnN is function N, eN its entry, kN its entry as an OpenMP callback, rN the
// results of type N where there are several, and iT_N a call_indirect of table T and type N.
#include "translator/c/c_dialect.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/wasm/c_stack.hpp"
#include "common/wasm/opcode_sets.hpp"
#include "embedded/c_prelude.hpp"
#include "embedded/native_abi.hpp"
#include "translator/c/team_use.hpp"
#include "translator/dialect.hpp"
#include "translator/loop_tuning.hpp"
#include "translator/reach.hpp"

namespace ferry {
namespace {

using ir::Node;
using Operands = Dialect::Operands;

/// Each of `items` after a comma.
std::string more(Operands items) {
  std::string text;
  for (const std::string& item : items) text += ", " + item;
  return text;
}

std::vector<std::string> parameter_names(const FunctionType& type) {
  std::vector<std::string> names;
  for (size_t i = 0; i < type.parameters.size(); ++i) names.push_back(fmt::format("v{}", i));
  return names;
}

/// The value of `type` that starts at a word of an array.
std::string word_at(ValueType type, std::string_view array, size_t word) {
  return fmt::format("AT({}, {} + {})", c_type(type), array, word);
}

bool compares_unsigned(const Node& node) {
  using enum Opcode;
  return node.is(i32_lt_u) || node.is(i32_le_u) || node.is(i32_gt_u) || node.is(i32_ge_u);
}

/// What every part of one library's source needs to know.
struct Library {
  const Module& module;
  Reach reach;
  std::optional<CStack> c_stack = find_c_stack(module);
  std::set<uint32_t> tuples = {};  ///< The types whose rN is used.
  /// The constants that are written with HIDDEN, starting with those of the operators.
  std::set<std::pair<ValueType, uint64_t>> hidden = {{ValueType::i32, 0},
                                                     {ValueType::i64, 0},
                                                     {ValueType::f32, Value::of(-0.0F).low},
                                                     {ValueType::f64, Value::of(-0.0).low}};

  std::string result_type(uint32_t type_index) {
    const std::vector<ValueType>& results = module.types[type_index].results;
    if (results.size() < 2) return results.empty() ? "void" : std::string(c_type(results[0]));
    return fmt::format("r{}", *tuples.insert(module.canonical_types[type_index]).first);
  }

  std::string signature(std::string_view name, uint32_t type_index, std::string_view last = "") {
    std::string text = fmt::format("static {} {}(FerryContext* c, u8* m, u32 depth",
                                   result_type(type_index), name);
    const std::vector<ValueType>& parameters = module.types[type_index].parameters;
    for (size_t i = 0; i < parameters.size(); ++i) {
      text += fmt::format(", {} v{}", c_type(parameters[i]), i);
    }
    return fmt::format("{}{})", text, last);
  }

  std::string signature(uint32_t function) {
    return signature(fmt::format("fn{}", function), module.functions[function].type_index);
  }

  /// Statements that give the results of `call` to `targets`.
  std::string assign(Operands targets, std::string_view call, uint32_t type_index) {
    if (targets.empty()) return fmt::format("{};", call);
    if (targets.size() == 1) return fmt::format("{} = {};", targets[0], call);
    std::string text = fmt::format("{{ {} all = {}; ", result_type(type_index), call);
    for (size_t i = 0; i < targets.size(); ++i)
      text += fmt::format("{} = all.r{}; ", targets[i], i);
    return text + "}";
  }
};

class CDialect final : public Dialect {
 public:
  CDialect(Library& library, const ir::Function& function)
      : library_(library), function_(function), used_(function.nodes.size()) {
    const auto use = [&](const std::vector<ir::NodeId>& ids) {
      for (const ir::NodeId id : ids) used_[id] = true;
    };
    for (const ir::Block& block : function.blocks) {
      for (const ir::NodeId id : block.nodes) {
        const std::vector<ir::NodeId>& operands = function[id].operands;
        use(operands);
        if (function[id].is_access()) unsigned_.insert(operands[0]);
        if (function[id].is(Opcode::select) && compares_unsigned(function[operands[2]])) {
          unsigned_.insert({id, operands[0], operands[1]});
        }
      }
      for (const ir::Edge& edge : block.edges) use(edge.arguments);
      use(block.operands);
    }
  }

  bool makes_calls() const { return makes_calls_; }

  /// gcc vectorises a reduction only if its variable has the sign of its operator, and spends an
  /// instruction on each signed address.
  bool is_signed(ir::NodeId id) const override { return !unsigned_.contains(id); }

  /// Any float is hidden, which costs nothing here, since others may add up to an idle one.
  bool hides(ValueType type, uint64_t bits, bool is_idle) override {
    if (!is_idle && type != ValueType::f32 && type != ValueType::f64) return false;
    library_.hidden.emplace(type, bits);
    return true;
  }

  std::string read(const Access& access, std::string_view target) override {
    // Such a load is there for its trap alone.
    const bool unused = !used_[&access.node - function_.nodes.data()];
    return fmt::format("{} = {}{};", target, unused ? "KEPT_" : "", place(access));
  }

  std::string write(const Access& access, std::string_view source) override {
    return fmt::format("{} = {};", place(access), source);
  }

  std::string leave(Operands results) override {
    if (results.size() < 2) return fmt::format("return {};", fmt::join(results, ""));
    return fmt::format("return ({}){{{}}};",
                       library_.result_type(module().functions[function_.index].type_index),
                       fmt::join(results, ", "));
  }

  std::string effect(const Node& node, Operands operands, Operands results) override {
    const auto serve = [&](std::initializer_list<uint32_t> immediates) {
      std::vector<std::string> arguments(operands.begin(), operands.end());
      for (const uint32_t immediate : immediates) arguments.push_back(std::to_string(immediate));
      return library_.assign(
          results, fmt::format("SERVE({}{})", macro_name(node.opcode), more(arguments)), 0);
    };
    const std::string owned = "SERVE(NEED_TABLES, 0); ";
    switch (as_effect(node.opcode)) {
      case EffectOpcode::call:
        if (node.index == dead_end) return "give_up(c, FERRY_DEAD_END, 0, 0);";
        return call(fmt::format("fn{}", node.index), module().functions[node.index].type_index,
                    operands, results);
      case EffectOpcode::call_indirect:
        return call(fmt::format("i{}_{}", node.table, module().canonical_types[node.index]),
                    node.index, operands, results);
      case EffectOpcode::global_get:
        return global_get(node.index, results[0]);
      case EffectOpcode::global_set:
        return global_set(node.index, operands[0]);
      case EffectOpcode::memory_size:
        return fmt::format("{} = MEMORY_SIZE >> 16;", results[0]);
      case EffectOpcode::memory_copy:
        return fmt::format("MEMORY_COPY({});", fmt::join(operands, ", "));
      case EffectOpcode::memory_fill:
        return fmt::format("MEMORY_FILL({});", fmt::join(operands, ", "));
      case EffectOpcode::memory_grow:
        return serve({});
      case EffectOpcode::memory_init:
      case EffectOpcode::data_drop:
      case EffectOpcode::elem_drop:
        return owned + serve({node.index});
      case EffectOpcode::table_size:
        return (library_.reach.calls.changes_tables() ? owned : "") + serve({node.table});
      case EffectOpcode::table_get:
      case EffectOpcode::table_set:
      case EffectOpcode::table_grow:
      case EffectOpcode::table_fill:
        return owned + serve({node.table});
      case EffectOpcode::table_copy:
      case EffectOpcode::table_init:
        return owned + serve({node.table, node.index});
      case EffectOpcode::other:
        break;
    }
    fail("the C dialect has no {}", mnemonic(node.opcode));
  }

 private:
  const Module& module() const { return library_.module; }

  std::string place(const Access& access) const {
    const Node& address = function_[access.node.operands[0]];
    std::string pointer = "m + " + access.address;
    if (address.type == ValueType::i64) {
      const Node& now = function_[address.operands[0]];
      pointer = fmt::format("STREAM(v{}) + (s64)v{} + {}l", now.operands[0], now.operands[1],
                            function_[address.operands[1]].constant.low);
    }
    return fmt::format("AT({}, {} + {}ul)", access.type, pointer, access.node.offset);
  }

  std::string call(std::string_view name, uint32_t type, Operands operands, Operands results) {
    makes_calls_ = true;
    return library_.assign(results, fmt::format("{}(c, m, depth - 1{})", name, more(operands)),
                           type);
  }

  bool is_stack_pointer(uint32_t global) const {
    return library_.c_stack && library_.c_stack->pointer_global == global;
  }

  /// A device's references mean nothing here, so a global that holds one counts as a table.
  std::string global_guard(uint32_t global) const {
    return is_reference(module().globals[global].type) ? "SERVE(NEED_TABLES, 0); " : "";
  }

  std::string global_place(uint32_t global) const {
    return word_at(module().globals[global].type, "c->globals", size_t{2} * global);
  }

  std::string global_get(uint32_t global, std::string_view target) const {
    if (is_stack_pointer(global)) return fmt::format("{} = c->stack_pointer;", target);
    return fmt::format("{}{} = {};", global_guard(global), target, global_place(global));
  }

  std::string global_set(uint32_t global, std::string_view source) const {
    if (is_stack_pointer(global)) return fmt::format("SET_STACK_POINTER({});", source);
    return fmt::format("{}{} = {};", global_guard(global), global_place(global), source);
  }

  Library& library_;
  const ir::Function& function_;
  std::vector<bool> used_;
  std::set<ir::NodeId> unsigned_;
  bool makes_calls_ = false;
};

class LibraryWriter {
 public:
  LibraryWriter(const Module& module, std::span<const uint32_t> roots)
      : roots_(roots.begin(), roots.end()), library_{module, find_reach(module, roots)} {}

  std::string run() && {
    write_team_uses();
    for (size_t i = 0; i < library_.reach.functions.size(); ++i) {
      write_function(library_.reach.functions[i], i < library_.reach.likely);
    }
    for (const auto& [site, targets] : library_.reach.indirect) {
      write_indirect(site.first, site.second, targets);
    }
    write_roots();
    write_callbacks();
    for (const uint32_t function : imports_) write_import(function);
    return fmt::format("{}{}{}{}{}{}{}", embedded::native_abi, embedded::c_prelude,
                       hidden_constants(), write_operators(library_.reach.functions), tuples(),
                       declarations_, definitions_);
  }

 private:
  const Module& module() const { return library_.module; }

  void define(std::string_view signature, std::string_view body) {
    declarations_ += fmt::format("{};\n", signature);
    definitions_ += fmt::format("{} {{\n{}}}\n", signature, body);
  }

  void note_callee(uint32_t function) {
    if (function < module().imported_functions()) imports_.insert(function);
  }

  void write_function(ir::Function& function, bool optimised) {
    if (optimised) ir::tune_loops(function);
    for (const ir::Block& block : function.blocks) {
      for (const ir::NodeId id : block.nodes) {
        if (function[id].is(Opcode::call)) note_callee(function[id].index);
      }
    }
    CDialect dialect(library_, function);
    const std::string body = write_body(function, dialect);
    define((optimised ? "" : "UNOPTIMISED ") + library_.signature(function.index),
           dialect.makes_calls() ? "CHECK_DEPTH;\n" + body : body);
  }

  void write_import(uint32_t function) {
    const FunctionType& type = module().type_of(function);
    const auto import = omp::import_of(module(), function);
    std::string body = fmt::format("give_up(c, FERRY_HOST_CALL, {}, 0);\n", function);
    if (import == omp::Import::worker) {
      body = "return c->worker;\n";
    } else if (import) {
      body = fmt::format("{}OPENMP({}{});\n", type.results.empty() ? "" : "return ",
                         static_cast<int>(*import),
                         type.parameters.empty() ? ", 0" : more(parameter_names(type)));
    }
    define(library_.signature(function), body);
  }

  /// A switch, unlike a table of pointers, lets the compiler inline the callees.
  void write_indirect(uint32_t table, uint32_t type, const Reach::Targets& targets) {
    std::string body = "switch (element) {\n";
    if (library_.reach.calls.changes_tables()) {
      body = fmt::format("SERVE(NEED_TABLES, 0);\nswitch (SERVE(CALLEE, element, {})) {{\n", table);
    }
    const std::string arguments = more(parameter_names(module().types[type]));
    for (const auto& [key, function] : targets) {
      if (library_.reach.left_out.contains(function)) {
        body += fmt::format("case {}: give_up(c, FERRY_LEFT_OUT, 0, 0);\n", key);
        continue;
      }
      note_callee(function);
      body += fmt::format("case {}: return fn{}(c, m, depth{});\n", key, function, arguments);
    }
    body += fmt::format("}}\ngive_up(c, FERRY_BAD_CALL, element, {});\n", table);
    define(library_.signature(fmt::format("i{}_{}", table, type), type, ", u32 element"), body);
  }

  void write_entry(std::string_view name, uint32_t function, size_t words) {
    const FunctionType& type = module().type_of(function);
    std::vector<std::string> arguments;
    std::vector<std::string> results;
    for (const ValueType parameter : type.parameters) {
      arguments.push_back(word_at(parameter, "arguments", words * arguments.size()));
    }
    for (const ValueType result : type.results) {
      results.push_back(word_at(result, "results", words * results.size()));
    }
    note_callee(function);
    const std::string call = fmt::format("fn{}(c, c->memory, depth{})", function, more(arguments));
    define(fmt::format("static void {}{}(FerryContext* c, u32 depth, const u64* arguments, "
                       "u64* results)",
                       name, function),
           library_.assign(results, call, module().functions[function].type_index) + '\n');
  }

  void write_roots() {
    std::string cases;
    for (const uint32_t function : roots_) {
      write_entry("e", function, 2);
      cases += fmt::format("case {0}: return e{0};\n", function);
    }
    define("EXPORTED FerryEntry* ferry_function(u32 function)",
           fmt::format("switch (function) {{\n{}}}\nreturn 0;\n", cases));
  }

  void write_callbacks() {
    std::set<uint32_t> written;
    std::string cases;
    for (const auto& [signature, targets] : library_.reach.callbacks) {
      for (const auto& [element, function] : targets) {
        if (written.insert(function).second) write_entry("k", function, 1);
        cases += fmt::format("case {}: return signature == {} ? k{} : 0;\n", element,
                             static_cast<int>(signature), function);
      }
    }
    define("EXPORTED FerryEntry* ferry_callback(u32 element, u32 signature)",
           fmt::format("switch (element) {{\n{}}}\nreturn 0;\n", cases));
  }

  void write_team_uses() {
    std::string cases;
    for (const auto& [element, use] : find_team_uses(module(), library_.reach)) {
      cases += fmt::format("case {}: return {};\n", element, static_cast<int>(use));
    }
    define("EXPORTED int ferry_team_use(u32 element)",
           fmt::format("switch (element) {{\n{}}}\nreturn FERRY_TEAM_UNUSED;\n", cases));
  }

  std::string hidden_constants() const {
    std::string text;
    for (const auto& [type, bits] : library_.hidden) {
      text += fmt::format("DEFINE_HIDDEN({}, {:#x});\n", c_type(type), bits);
    }
    return text;
  }

  std::string tuples() const {
    std::string text;
    for (const uint32_t type : library_.tuples) {
      const std::vector<ValueType>& results = module().types[type].results;
      text += "typedef struct { ";
      for (size_t i = 0; i < results.size(); ++i) {
        text += fmt::format("{} r{}; ", c_type(results[i]), i);
      }
      text += fmt::format("}} r{};\n", type);
    }
    return text;
  }

  std::set<uint32_t> roots_;
  Library library_;
  std::set<uint32_t> imports_;
  std::string declarations_;
  std::string definitions_;
};

}  // namespace

std::string translate_to_c(const Module& module, std::span<const uint32_t> functions) {
  return LibraryWriter(module, functions).run();
}

}  // namespace ferry
