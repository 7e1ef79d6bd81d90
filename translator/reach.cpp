// Follows calls from the roots, building the IR of each function on the way.
#include "translator/reach.hpp"

#include <algorithm>
#include <utility>

#include "common/wasm/initial_state.hpp"
#include "common/wasm/opcode_sets.hpp"
#include "translator/stream_code.hpp"

namespace ferry {
namespace {

/// Nodes and table elements. A C compiler would need many minutes for this much.
constexpr size_t size_limit = 1'500'000;
constexpr size_t scan_limit = 200'000'000;
/// Of searching a name, in table elements.
constexpr size_t name_cost = 100;

class Search {
 public:
  explicit Search(const Module& module)
      : module_(module), reach_{ir::CallGraph(module)}, seen_(module.functions.size()) {}

  Reach run(std::span<const uint32_t> roots) && {
    for (const uint32_t root : roots) {
      if (root < module_.imported_functions() || root >= module_.functions.size()) {
        fail("the module defines no function {}", root);
      }
      add_named(root);
    }
    build_pending();
    while (admit_likely_streams()) build_pending();
    reach_.likely = reach_.functions.size();
    while (uses_streams_ && !reach_.left_out.empty()) {
      for (const uint32_t function : std::exchange(reach_.left_out, {})) add(function);
      build_pending();
    }
    return std::move(reach_);
  }

 private:
  void build_pending() {
    while (!pending_.empty()) {
      ir::Function function = ir::build(module_, pending_.back());
      pending_.pop_back();
      spend(function.nodes.size());
      if (hosted_) cut_dead_ends(function);
      for (const ir::Block& block : function.blocks) {
        for (const ir::NodeId id : block.nodes) visit(function, function[id]);
      }
      reach_.functions.push_back(std::move(function));
    }
  }

  void spend(size_t size, size_t scanned = 0) {
    size_ += size;
    scanned_ += scanned;
    if (size_ > size_limit || scanned_ > scan_limit) fail("the call can reach too much code");
  }

  void add(uint32_t function) {
    if (function < module_.imported_functions()) {
      // Its arguments are unknown when it is called through a table.
      if (const auto import = reach_.calls.openmp_import(function)) add_callbacks(*import, {});
    } else if (!seen_[function]) {
      seen_[function] = true;
      pending_.push_back(function);
    }
  }

  void read_tables() {
    if (!tables_) tables_ = initial_tables(module_);
  }

  void visit(const ir::Function& function, const ir::Node& node) {
    switch (as_call(node.opcode)) {
      case CallOpcode::call:
        return add_direct(function, node);
      case CallOpcode::call_indirect:
        return add_indirect(node.table, node.index);
      case CallOpcode::other:
        return;
    }
  }

  void add_direct(const ir::Function& function, const ir::Node& node) {
    if (node.index == dead_end) return;
    const auto import = reach_.calls.openmp_import(node.index);
    if (!import) return add_named(node.index);
    Arguments arguments;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      arguments[i] = function.constant(node.operands[i]);
    }
    add_callbacks(*import, arguments);
  }

  void add_named(uint32_t function) {
    const std::string_view name = module_.functions[function].name;
    uses_streams_ = uses_streams_ || is_stream_code(name);
    reads_streams_ = reads_streams_ || starts_input(name);
    add(function);
  }

  /// Takes in the stream code that the calls so far are likely to reach. False if there is no more.
  bool admit_likely_streams() {
    if (!uses_streams_) return false;
    spend(0, name_cost * reach_.left_out.size());
    return 0 != std::erase_if(reach_.left_out, [&](uint32_t function) {
             const std::string_view name = module_.functions[function].name;
             if (is_exotic_stream_code(name) || (parses_numbers(name) && !reads_streams_))
               return false;
             add(function);
             return true;
           });
  }

  /// False unless `function` is a new target.
  bool add_target(Reach::Targets& targets, uint64_t key, uint32_t function,
                  const FunctionType& type) {
    spend(0, 1);
    if (function == null_function || module_.type_of(function) != type) return false;
    if (!targets.emplace(key, function).second) return false;
    spend(1 + type.parameters.size());
    return true;
  }

  void add_indirect(uint32_t table, uint32_t type) {
    read_tables();
    const auto [entry, fresh] = reach_.indirect.try_emplace({table, module_.canonical_types[type]});
    if (!fresh) return;
    const std::vector<uint32_t>& elements = (*tables_)[table];
    const size_t count = reach_.calls.changes_tables() ? module_.functions.size() : elements.size();
    for (uint32_t i = 0; i < count; ++i) {
      const auto [key, function] =
          reach_.calls.changes_tables() ? std::pair(i + 1, i) : std::pair(i, elements[i]);
      if (!add_target(entry->second, key, function, module_.types[type])) continue;
      if (is_stream_code(module_.functions[function].name)) {
        reach_.left_out.insert(function);
      } else {
        add(function);
      }
    }
  }

  /// Those that are constants.
  using Arguments = std::array<std::optional<uint64_t>, omp::max_parameters>;

  void add_callbacks(omp::Import import, const Arguments& arguments) {
    for (const auto& [argument, signature] : omp::callbacks_of(import)) {
      add_callback(signature, arguments[argument]);
    }
  }

  void add_callback(omp::Signature signature, std::optional<uint64_t> element) {
    read_tables();
    if (tables_->empty() || reach_.calls.changes_tables()) return;
    const std::vector<uint32_t>& elements = tables_->front();
    const uint64_t end = std::min<uint64_t>(element ? *element + 1 : UINT64_MAX, elements.size());
    for (uint64_t i = element.value_or(0); i < end; ++i) {
      if (add_target(reach_.callbacks[signature], i, elements[i], type_of(signature))) {
        add(elements[i]);
      }
    }
  }

  const Module& module_;
  bool hosted_ = has_host(module_);
  Reach reach_;
  std::vector<bool> seen_;
  std::vector<uint32_t> pending_;
  std::optional<std::vector<std::vector<uint32_t>>> tables_;
  bool uses_streams_ = false;
  bool reads_streams_ = false;
  size_t size_ = 0;
  size_t scanned_ = 0;
};

}  // namespace

Reach find_reach(const Module& module, std::span<const uint32_t> roots) {
  if (!imports_only_functions(module)) fail("the module imports a memory, a table or a global");
  return Search(module).run(roots);
}

}  // namespace ferry
