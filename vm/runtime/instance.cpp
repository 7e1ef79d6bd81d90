// Binds a module to its imports, and makes its memory, tables and globals.
#include "vm/runtime/instance.hpp"

#include <algorithm>

#include "common/wasm/constant_expression.hpp"
#include "common/wasm/exception.hpp"
#include "common/wasm/null_guard.hpp"
#include "vm/interpreter/execution.hpp"
#include "vm/interpreter/routine.hpp"

namespace ferry {
namespace {

bool within(const Limits& given, const Limits& wanted) {
  return given.shared == wanted.shared && given.min >= wanted.min &&
         (!wanted.max || (given.max && *given.max <= *wanted.max));
}

std::string text_of(const Limits& limits) {
  return limits.max ? fmt::format("{} to {}", limits.min, *limits.max)
                    : fmt::format("{} or more", limits.min);
}
std::string memory_text(const Limits& limits) {
  return fmt::format("({}memory of {} pages)", limits.shared ? "shared " : "", text_of(limits));
}
std::string table_text(const TableType& type) {
  return fmt::format("(table of {} {})", text_of(type.limits), to_string(type.element));
}
std::string tag_text(const FunctionType& type) {
  return fmt::format("(tag of {})", to_string(type.parameters));
}
std::string global_text(const auto& global) {
  return fmt::format("({} global {})", global.is_mutable ? "mutable" : "constant",
                     to_string(global.type));
}

/// Such as "env.read_adc (i32) -> f32".
std::string import_text(const Module& module, const Import& import) {
  const std::string type =
      import.kind == ExternalKind::function ? to_string(module.type_of(import.index))
      : import.kind == ExternalKind::table  ? table_text(module.tables[import.index])
      : import.kind == ExternalKind::tag    ? tag_text(module.type_of_tag(import.index))
      : import.kind == ExternalKind::memory ? memory_text(*module.memory)
                                            : global_text(module.globals[import.index]);
  return fmt::format("{}.{} {}", printable(import.module), printable(import.name), type);
}

const FunctionType* function_type(const External& external) {
  if (const auto* host = std::get_if<HostFunction>(&external)) return &host->type;
  const auto* function = std::get_if<FunctionInstance*>(&external);
  return function != nullptr ? (*function)->type : nullptr;
}

void set_own_entry(FunctionInstance& function, const std::byte* entry) {
  function.own_entry = entry;
  if (!function.intercepted) function.entry = entry;
}

}  // namespace

Instance::Instance(std::shared_ptr<const Module> module, const ImportResolver& resolver,
                   const InstanceOptions& options)
    : module_(std::move(module)),
      c_stack_(find_c_stack(*module_)),
      clears_frames_(options.clear_frames),
      functions_(std::make_unique<FunctionInstance[]>(module_->functions.size())),
      dropped_elements_(module_->elements.size()),
      dropped_data_(module_->data.size()) {
  for (const Import& import : module_->imports) {
    auto external = resolver ? resolver(import) : std::nullopt;
    // As wasi-threads has it, the host makes the memory that all threads share.
    if (!external && import.kind == ExternalKind::memory && module_->has_shared_memory()) continue;
    if (!external) {
      fail("imports {}, which nothing provides; see docs/embedding.md",
           import_text(*module_, import));
    }
    bind(import, std::move(*external));
  }
  for (uint32_t index = 0; index < module_->functions.size(); ++index) {
    const Function& declared = module_->functions[index];
    FunctionInstance& function = functions_[index];
    const std::byte* const entry =
        declared.imported() ? interpreter::detour_entry() : interpreter::compiling_entry();
    function.entry.store(entry, std::memory_order_relaxed);
    function.own_entry.store(entry, std::memory_order_relaxed);
    function.instance = this;
    function.type = &module_->types[module_->canonical_types[declared.type_index]];
    function.index = index;
  }
  if (!memory_) {
    using enum MemoryGuard::Kind;
    const MemoryGuard guard{!options.guarded ? none : options.explicit_bounds ? margin : full};
    memory_ =
        std::make_shared<Memory>(module_->memory.value_or(Limits{0, 0}), options.max_memory_pages,
                                 options.watch_writes, null_guard_of(*module_), guard);
  }
  for (const TableType& type : std::span(module_->tables).subspan(tables_.size())) {
    tables_.push_back(std::make_shared<Table>(type));
  }
  while (tag_ids_.size() < module_->tags.size()) tag_ids_.push_back(new_tag_id());
  for (const Global& global : std::span(module_->globals).subspan(globals_.size())) {
    globals_.push_back(std::make_shared<GlobalInstance>(
        GlobalInstance{global.type, global.is_mutable, evaluate(*global.initial)}));
  }
}

void Instance::bind(const Import& import, External external) {
  std::string given;
  if (const FunctionType* type = function_type(external)) {
    if (import.kind == ExternalKind::function && *type == module_->type_of(import.index)) {
      return imported_functions_.push_back(std::move(external));
    }
    given = to_string(*type);
  } else if (const auto* table = std::get_if<std::shared_ptr<Table>>(&external)) {
    const TableType actual = (*table)->type();
    if (import.kind == ExternalKind::table &&
        actual.element == module_->tables[import.index].element &&
        within(actual.limits, module_->tables[import.index].limits)) {
      return tables_.push_back(*table);
    }
    given = table_text(actual);
  } else if (const auto* memory = std::get_if<std::shared_ptr<Memory>>(&external)) {
    if (import.kind == ExternalKind::memory && within((*memory)->type(), *module_->memory)) {
      memory_ = *memory;
      return;
    }
    given = memory_text((*memory)->type());
  } else if (const auto* tag = std::get_if<TagInstance>(&external)) {
    if (import.kind == ExternalKind::tag && tag->type == module_->type_of_tag(import.index)) {
      return tag_ids_.push_back(tag->id);
    }
    given = tag_text(tag->type);
  } else {
    const auto& global = std::get<std::shared_ptr<GlobalInstance>>(external);
    if (import.kind == ExternalKind::global &&
        global->type == module_->globals[import.index].type &&
        global->is_mutable == module_->globals[import.index].is_mutable) {
      return globals_.push_back(global);
    }
    given = global_text(*global);
  }
  fail("imports {}, but is given {}: incompatible import type", import_text(*module_, import),
       given);
}

Value Instance::evaluate(const ConstantExpression& expression) const {
  switch (expression.kind) {
    case ConstantExpression::Kind::global:
      return globals_[expression.index]->value;
    case ConstantExpression::Kind::function:
      return {reinterpret_cast<uintptr_t>(&functions_[expression.index])};
    case ConstantExpression::Kind::computed:
      return compute(*module_, expression,
                     [this](uint32_t index) { return globals_[index]->value; });
    default:
      return expression.value;
  }
}

Trap Instance::initialize() {
  for (uint32_t index = 0; index < module_->elements.size(); ++index) {
    const ElementSegment& segment = module_->elements[index];
    if (segment.mode == SegmentMode::active) {
      const Trap trap = copy_elements(index, segment.table, evaluate(segment.offset).as<uint32_t>(),
                                      0, static_cast<uint32_t>(segment.entries.size()));
      if (trap != Trap::none) return trap;
    }
    if (segment.mode != SegmentMode::passive) drop_elements(index);
  }
  for (uint32_t index = 0; index < module_->data.size(); ++index) {
    const DataSegment& segment = module_->data[index];
    if (segment.mode != SegmentMode::active) continue;
    const Trap trap = copy_data(index, evaluate(segment.offset).as<uint32_t>(), 0,
                                static_cast<uint32_t>(segment.bytes.size()));
    if (trap != Trap::none) return trap;
    drop_data(index);
  }
  return Trap::none;
}

Trap Instance::copy_elements(uint32_t segment, uint32_t table, uint32_t to, uint32_t from,
                             uint32_t count) {
  const auto& entries = module_->elements[segment].entries;
  Reference* const elements = tables_[table]->range(to, count);
  if (elements == nullptr ||
      uint64_t{from} + count > (dropped_elements_[segment] ? 0 : entries.size())) {
    return Trap::table_out_of_bounds;
  }
  for (uint32_t i = 0; i < count; ++i) elements[i] = evaluate(entries[from + i]).low;
  return Trap::none;
}

Trap Instance::copy_data(uint32_t segment, uint32_t to, uint32_t from, uint32_t count) {
  const auto bytes = module_->data[segment].bytes;
  if (uint64_t{from} + count > (dropped_data_[segment] ? 0 : bytes.size())) {
    return Trap::memory_out_of_bounds;
  }
  uint8_t* const target = memory_->writable(to, count);
  if (target == nullptr) return memory_->trap_for(to, count);
  std::ranges::copy(bytes.subspan(from, count), target);
  return Trap::none;
}

External Instance::external(const Export& entry) const {
  switch (entry.kind) {
    case ExternalKind::function:
      return &functions_[entry.index];
    case ExternalKind::table:
      if (tier_ != nullptr) tier_->forget_table();
      return tables_[entry.index];
    case ExternalKind::memory:
      return memory_;
    case ExternalKind::tag:
      return TagInstance{module_->type_of_tag(entry.index), tag_ids_[entry.index]};
    default:
      return globals_[entry.index];
  }
}

void Instance::set_intercepted(uint32_t index, bool intercepted) {
  const std::lock_guard lock(entry_mutex_);
  FunctionInstance& function = functions_[index];
  function.intercepted = intercepted;
  function.entry = intercepted ? interpreter::intercepted_entry() : function.own_entry.load();
  if (tier_ != nullptr) tier_->intercept(index, intercepted);
}

CallGate& Instance::call_gate(uint32_t index) {
  const std::lock_guard lock(entry_mutex_);
  FunctionInstance& function = functions_[index];
  if (function.gate == nullptr) {
    function.gate = &gates_.emplace_front();
    if (tier_ != nullptr) tier_->intercept(index, function.intercepted);
  }
  return *function.gate;
}

void Instance::note_native(uint32_t index, bool worth_entering) {
  const std::lock_guard lock(entry_mutex_);
  functions_[index].native = true;
  ++native_functions_;
  if (worth_entering) set_own_entry(functions_[index], interpreter::native_entry());
}

const std::byte* Instance::body(FunctionInstance& function) {
  if (function.body.load(std::memory_order_acquire) == nullptr) {
    const std::lock_guard lock(entry_mutex_);
    if (function.body == nullptr) {
      interpreter::Encoded encoded = interpreter::encode(interpreter::plan(*this, function.index));
      function.code = std::move(encoded.code);
      if (!encoded.catches.ranges.empty()) {
        const std::lock_guard catch_lock(catch_mutex_);
        catch_tables_.emplace(function.code.data(), std::move(encoded.catches));
      }
      function.body = function.code.data();
      if (function.own_entry == interpreter::compiling_entry()) {
        set_own_entry(function, function.body);
      }
    }
  }
  return function.body;
}

std::pair<const interpreter::CatchClause*, const std::byte*> Instance::find_catch(
    const std::byte* pc, uint32_t tag_id) {
  using interpreter::CatchTable;
  const std::lock_guard lock(catch_mutex_);
  const auto found = catch_tables_.lower_bound(pc);
  if (found == catch_tables_.end()) return {};
  const auto& [code, table] = *found;
  // The last range has no clause, so it also serves for a `pc` in some later function.
  const uintptr_t offset = reinterpret_cast<uintptr_t>(pc) - reinterpret_cast<uintptr_t>(code);
  const auto after = std::ranges::upper_bound(table.ranges, offset, {}, &CatchTable::Range::start);
  if (after == table.ranges.begin()) return {};
  for (uint32_t next = after[-1].clause; next != interpreter::no_clause;) {
    const interpreter::CatchClause& clause = table.clauses[next];
    if (clause.payload == nullptr || clause.tag_id == tag_id)
      return {&clause, code + clause.target};
    next = clause.next;
  }
  return {};
}

std::optional<uint32_t> Instance::function_at(const std::byte* pc) const {
  for (const FunctionInstance& function : std::span(functions_.get(), module_->functions.size())) {
    const std::byte* const body = function.body;
    if (body != nullptr && pc >= body && pc < body + function.code.size()) return function.index;
  }
  return std::nullopt;
}

}  // namespace ferry
