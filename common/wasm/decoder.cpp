// Decodes a module's sections, and validates all but the function bodies as it goes.
#include <algorithm>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "common/wasm/byte_reader.hpp"
#include "common/wasm/constant_expression.hpp"
#include "common/wasm/limits.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/names.hpp"
#include "common/wasm/refusal.hpp"
#include "common/wasm/validator.hpp"

namespace ferry {
namespace {

using namespace std::string_view_literals;

constexpr uint8_t custom_section_id = 0;
constexpr uint8_t last_section_id = 13;

void check_index(size_t offset, std::string_view what, uint32_t index, size_t count) {
  if (index >= count) refuse(offset, "unknown {} {}", what, index);
}

uint32_t read_index(ByteReader& input, std::string_view what, size_t count) {
  const uint32_t start = input.position();
  const uint32_t index = input.u32();
  check_index(start, what, index, count);
  return index;
}

/// Says what to do with the files that are most often mistaken for a module.
const char* advice_on(std::string_view file) {
  if (file.empty()) return "; it is empty";
  if (file.starts_with("\177ELF")) return "; it is native code, so build it for wasm32-wasi";
  if (file.starts_with("\x1f\x8b")) return "; it is compressed, so unpack it with gunzip";
  const std::string_view start = file.substr(0, 4096);
  if (start.find("(module") != start.npos) return "; convert the text format with wat2wasm";
  if (start.find("#include") != start.npos) return "; compile source code with `ferry cc`";
  return "";
}

void read_header(ByteReader& input) {
  constexpr uint64_t component_layer = 1;
  if (!as_text(input.rest()).starts_with("\0asm"sv)) {
    refuse(0, "magic header not detected: this is not a binary WebAssembly module{}",
           advice_on(as_text(input.rest())));
  }
  input.bytes(4);
  const uint64_t version = input.fixed(4);
  if (version >> 16 == component_layer) refuse_proposal(4, proposals::component_model);
  if (version != 1) refuse(4, "unknown binary version {}", version);
}

std::vector<ValueType> read_value_types(ByteReader& input, std::string_view what) {
  std::vector<ValueType> types(input.count(what, module_limits::arity));
  for (ValueType& type : types) type = input.value_type();
  return types;
}

Limits read_limits(ByteReader& input) {
  const uint32_t start = input.position();
  const uint8_t flags = input.byte();
  if (flags >= 16) refuse(start, "malformed limits flags {:#04x}", flags);
  if (flags & 8) refuse_proposal(start, proposals::custom_page_sizes);
  if (flags & 4) refuse_proposal(start, proposals::memory64);
  Limits limits{input.u32(), std::nullopt, (flags & 2) != 0};
  if (flags & 1) limits.max = input.u32();
  if (limits.shared && !limits.max) refuse(start, "shared memory must have maximum");
  if (limits.min > limits.max.value_or(UINT32_MAX)) {
    refuse(start, "size minimum must not be greater than maximum");
  }
  return limits;
}

Global read_global_type(ByteReader& input) {
  Global global;
  global.type = input.value_type();
  if (input.peek() > 1) refuse(input.position(), "malformed mutability");
  global.is_mutable = input.byte() == 1;
  return global;
}

ExternalKind read_external_kind(ByteReader& input) {
  if (static_cast<ExternalKind>(input.peek()) > ExternalKind::tag) {
    refuse(input.position(), "malformed import or export kind");
  }
  return static_cast<ExternalKind>(input.byte());
}

class Decoder {
 public:
  explicit Decoder(Module& module) : module_(module), input_(module.bytes, module.bytes.data()) {}

  void decode(bool validate_code) {
    ByteReader file = input_;
    read_header(file);
    while (!file.at_end()) read_section(file);
    if (module_.imported_functions() + bodies_ != module_.functions.size()) {
      refuse(file.position(), "function and code section have inconsistent lengths");
    }
    if (data_count_ && *data_count_ != module_.data.size()) {
      refuse(file.position(), "data count and data section have inconsistent lengths");
    }
    read_names(module_);
    if (validate_code) validate_functions(module_, data_count_.has_value());
  }

 private:
  struct Section {
    uint8_t id;
    /// What the section is a vector of, or null if it holds one item.
    const char* items;
    void (Decoder::*read_item)();
  };

  void read_section(ByteReader& file) {
    // In the order that the sections must have.
    static constexpr Section sections[] = {
        {1, "types", &Decoder::read_type},
        {2, "imports", &Decoder::read_import},
        {3, "functions", &Decoder::read_function},
        {4, "tables", &Decoder::read_table},
        {5, "memories", &Decoder::read_memory},
        {13, "tags", &Decoder::read_tag},
        {6, "globals", &Decoder::read_global},
        {7, "exports", &Decoder::read_export},
        {8, nullptr, &Decoder::read_start},
        {9, "element segments", &Decoder::read_element_segment},
        {12, nullptr, &Decoder::read_data_count},
        {10, "function bodies", &Decoder::read_body},
        {11, "data segments", &Decoder::read_data_segment},
    };
    const uint32_t start = file.position();
    const uint8_t id = file.byte();
    if (id > last_section_id) refuse(start, "malformed section id {}", id);
    input_ = file.part(file.u32());
    if (id == custom_section_id) return read_custom_section(start, file.position());

    const auto* section = std::ranges::find(sections, id, &Section::id);
    if (last_section_ != nullptr && section <= last_section_) {
      refuse(start, "section {} is repeated or out of order", id);
    }
    last_section_ = section;
    uint32_t left = section->items ? input_.count(section->items, module_limits::items) : 1;
    for (; left > 0; --left) (this->*section->read_item)();
    if (!input_.at_end()) refuse(input_.position(), "section size mismatch: bytes are left over");
  }

  void read_custom_section(uint32_t start, uint32_t end) {
    if (module_.custom_sections.size() == module_limits::items) {
      refuse_over_limit(start, "custom sections", module_limits::items);
    }
    const std::string_view name = input_.name();
    module_.custom_sections.push_back(
        {name, input_.rest(), std::span(module_.bytes).subspan(start, end - start)});
  }

  void read_type() {
    constexpr uint8_t function_form = 0x60;
    if (input_.peek() != function_form) refuse_type(input_.position(), input_.peek(), "type form");
    input_.byte();
    FunctionType type;
    type.parameters = read_value_types(input_, "parameters");
    type.results = read_value_types(input_, "results");
    const auto index = static_cast<uint32_t>(module_.types.size());
    module_.canonical_types.push_back(first_of_type_.emplace(to_string(type), index).first->second);
    module_.types.push_back(std::move(type));
  }

  size_t count_of(ExternalKind kind) const {
    const size_t counts[] = {module_.functions.size(), module_.tables.size(),
                             module_.memory ? 1U : 0U, module_.globals.size(), module_.tags.size()};
    return counts[static_cast<size_t>(kind)];
  }

  void read_import() {
    Import entry;
    entry.module = input_.name();
    entry.name = input_.name();
    entry.kind = read_external_kind(input_);
    entry.index = static_cast<uint32_t>(count_of(entry.kind));
    switch (entry.kind) {
      case ExternalKind::function:
        read_function();
        module_.functions.back().linked_name = entry.name;
        module_.function_imports.push_back(static_cast<uint32_t>(module_.imports.size()));
        break;
      case ExternalKind::table:
        read_table();
        break;
      case ExternalKind::memory:
        read_memory();
        module_.imports_memory = true;
        break;
      case ExternalKind::global:
        module_.globals.push_back(read_global_type(input_));
        ++module_.imported_globals;
        break;
      case ExternalKind::tag:
        read_tag();
        break;
    }
    module_.imports.push_back(entry);
  }

  void read_function() {
    Function function;
    function.type_index = read_index(input_, "type", module_.types.size());
    function.local_count =
        static_cast<uint32_t>(module_.types[function.type_index].parameters.size());
    module_.functions.push_back(std::move(function));
  }

  void read_table() {
    constexpr uint8_t has_initial_value = 0x40;
    const uint32_t start = input_.position();
    if (input_.peek() == has_initial_value) refuse_proposal(start, proposals::function_references);
    if (module_.tables.size() == module_limits::tables) {
      refuse_over_limit(start, "tables", module_limits::tables);
    }
    const TableType table{input_.reference_type(), read_limits(input_)};
    if (table.limits.shared) refuse(start, "tables cannot be shared");
    table_elements_ += table.limits.min;
    if (table_elements_ > module_limits::table_elements) {
      refuse_over_limit(start, "table elements", module_limits::table_elements);
    }
    module_.tables.push_back(table);
  }

  void read_memory() {
    const uint32_t start = input_.position();
    if (module_.memory) refuse_proposal(start, proposals::multiple_memories);
    const Limits limits = read_limits(input_);
    if (limits.max.value_or(limits.min) > max_memory_pages) {
      refuse(start, "memory size must be at most 65536 pages (4GiB)");
    }
    module_.memory = limits;
  }

  void read_tag() {
    const uint32_t start = input_.position();
    if (input_.byte() != 0) refuse(start, "malformed tag attribute");
    const uint32_t type = read_index(input_, "type", module_.types.size());
    if (!module_.types[type].results.empty()) refuse(start, "non-empty tag result type");
    module_.tags.push_back(type);
  }

  void read_global() {
    Global global = read_global_type(input_);
    global.initial = read_constant(global.type);
    module_.globals.push_back(global);
  }

  void read_export() {
    const uint32_t start = input_.position();
    Export entry;
    entry.name = input_.name();
    entry.kind = read_external_kind(input_);
    entry.index = read_index(input_, to_string(entry.kind), count_of(entry.kind));
    if (!export_names_.insert(entry.name).second) {
      refuse(start, "duplicate export name \"{}\"", printable(entry.name));
    }
    if (entry.kind == ExternalKind::function) {
      std::string_view& name = module_.functions[entry.index].linked_name;
      if (name.empty()) name = entry.name;
    }
    module_.exports.push_back(entry);
  }

  void read_start() {
    const uint32_t start = input_.position();
    module_.start = read_index(input_, "function", module_.functions.size());
    if (module_.type_of(*module_.start) != FunctionType{}) {
      refuse(start, "start function must take and return nothing");
    }
  }

  ConstantExpression read_constant(ValueType type) {
    return read_constant_expression(module_, input_, type);
  }

  void read_element_segment() {
    const uint32_t start = input_.position();
    const uint32_t flags = input_.u32();
    if (flags > 7) refuse(start, "malformed elements segment kind {}", flags);
    const bool holds_expressions = flags & 4;
    ElementSegment segment;
    if (flags & 1) {
      segment.mode = flags & 2 ? SegmentMode::declarative : SegmentMode::passive;
    } else {
      if (flags & 2) segment.table = input_.u32();
      check_index(start, "table", segment.table, module_.tables.size());
      segment.offset = read_constant(ValueType::i32);
    }
    if (const bool states_type = flags & 3; states_type && holds_expressions) {
      segment.type = input_.reference_type();
    } else if (states_type && input_.byte() != 0) {
      refuse(input_.position() - 1, "malformed element kind");
    }
    if (segment.mode == SegmentMode::active &&
        module_.tables[segment.table].element != segment.type) {
      refuse(start, "type mismatch: table {} holds no {}", segment.table, to_string(segment.type));
    }
    segment.entries.resize(input_.count("elements", module_limits::table_elements));
    for (ConstantExpression& entry : segment.entries) {
      if (holds_expressions) {
        entry = read_constant(segment.type);
      } else {
        entry.kind = ConstantExpression::Kind::function;
        entry.index = read_index(input_, "function", module_.functions.size());
      }
    }
    module_.elements.push_back(std::move(segment));
  }

  void read_data_count() { data_count_ = input_.u32(); }

  void read_body() {
    const uint32_t index = module_.imported_functions() + bodies_++;
    if (index >= module_.functions.size()) {
      refuse(input_.position(), "function and code section have inconsistent lengths");
    }
    Function& function = module_.functions[index];
    ByteReader body = input_.part(input_.u32());
    function.locals.resize(body.count("groups of locals", module_limits::locals));
    for (LocalGroup& group : function.locals) {
      const uint32_t start = body.position();
      group = {body.u32(), body.value_type()};
      if (group.count > module_limits::locals - function.local_count) {
        refuse_over_limit(start, "locals in a function", module_limits::locals);
      }
      function.local_count += group.count;
      locals_ += group.count;
      if (locals_ > module_limits::locals_in_module) {
        refuse_over_limit(start, "locals in the module", module_limits::locals_in_module);
      }
    }
    function.body = body.rest();
    if (function.body.empty()) refuse(body.position(), "unexpected end of a function");
  }

  void read_data_segment() {
    const uint32_t start = input_.position();
    const uint32_t flags = input_.u32();
    if (flags > 2) refuse(start, "malformed data segment kind {}", flags);
    DataSegment segment;
    if (flags == 1) {
      segment.mode = SegmentMode::passive;
    } else {
      check_index(start, "memory", flags == 2 ? input_.u32() : 0, count_of(ExternalKind::memory));
      segment.offset = read_constant(ValueType::i32);
    }
    segment.bytes = input_.bytes(input_.u32());
    module_.data.push_back(segment);
  }

  Module& module_;
  ByteReader input_;  ///< The rest of the current section.
  const Section* last_section_ = nullptr;
  std::map<std::string, uint32_t> first_of_type_;
  std::set<std::string_view> export_names_;
  std::optional<uint32_t> data_count_;
  uint64_t table_elements_ = 0;
  uint32_t locals_ = 0;
  uint32_t bodies_ = 0;
};

std::shared_ptr<const Module> decode_module(std::vector<uint8_t> bytes, bool validate_code) {
  if (bytes.size() > module_limits::bytes) {
    refuse_over_limit(module_limits::bytes, "bytes", module_limits::bytes);
  }
  auto module = std::make_shared<Module>();
  module->bytes = std::move(bytes);
  Decoder(*module).decode(validate_code);
  return module;
}

}  // namespace

std::shared_ptr<const Module> load_module(std::vector<uint8_t> bytes) {
  return decode_module(std::move(bytes), true);
}

std::shared_ptr<const Module> reload_module(std::vector<uint8_t> bytes) {
  return decode_module(std::move(bytes), false);
}

}  // namespace ferry
