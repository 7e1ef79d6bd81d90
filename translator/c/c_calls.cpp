#include "translator/c/c_calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/wasm/exception.hpp"
#include "translator/dialect.hpp"

namespace ferry {
namespace {

/// Where each of a tag's values lies in a payload that starts at `words`.
std::vector<std::string> payload_in(std::string_view words, std::span<const ValueType> types) {
  std::vector<std::string> places;
  uint32_t at = 0;
  for (const ValueType type : types) {
    places.push_back(fmt::format("AT({}, (u32*)({}) + {})", c_type(type), words, at));
    at += payload_words(type);
  }
  return places;
}

std::string copy_each(CallWriter::Names targets, CallWriter::Names sources) {
  std::string text;
  for (size_t i = 0; i < targets.size(); ++i)
    text += fmt::format("{} = {}; ", targets[i], sources[i]);
  return text;
}

}  // namespace

CallWriter::CallWriter(UnitSymbols& symbols, uint32_t function)
    : symbols_(symbols), function_(function) {
  if (symbols.writer.target().side == Target::Side::device) {
    positions_ = call_positions(module(), function);
  }
}

uint32_t CallWriter::type_of(const ir::Node& call) const {
  return call.is(Opcode::call) ? symbols_.type_of(call.index)
                               : module().canonical_types[call.index];
}

std::string CallWriter::leave_without_results() const {
  const std::string type = symbols_.result_type(symbols_.type_of(function_));
  return type == "void" ? "return;" : fmt::format("return ({}){{0}};", type);
}

std::string CallWriter::select(const ir::Node& call, Names& operands, std::string_view place,
                               std::string_view extra, std::string& code) {
  const uint32_t type = type_of(call);
  if (!call.is(Opcode::call)) {
    symbols_.stubs.insert(type);
    const std::string finder = call.table == 0
                                   ? fmt::format("find_element({}", place)
                                   : fmt::format("ask_for_element({}, {}", place, call.table);
    code = fmt::format("((t{0}*){1}, {2}, {0}, (FerryCode*)stub{0}, {3}))", type, finder,
                       operands.back(), extra);
    operands = operands.first(operands.size() - 1);
    return "";
  }
  code = fmt::format("fn{}", call.index);
  if (!symbols_.defined.contains(call.index) && !symbols_.copied.contains(call.index)) {
    const auto link = symbols_.links.try_emplace(call.index, symbols_.links.size()).first;
    symbols_.stubs.insert(type);
    code = fmt::format("((t{}*)links[{}].code)", type, link->second);
  }
  // One decision stands for a whole recursion.
  const bool passes = call.index == function_ && symbols_.writer.may_be_intercepted(function_);
  return fmt::format("({})[1] = {} + {}; ", place, call.index + 1 + (passes ? FERRY_PASSED : 0),
                     extra);
}

std::string CallWriter::call(const ir::Node& node, Names operands, Names results) {
  if (node.is_tail) return tail_call(node, operands, results);
  const auto site = std::ranges::lower_bound(positions_, node.position) - positions_.begin();
  const uint32_t type = type_of(node);
  const size_t count = module().types[type].results.size();
  std::string code;
  std::string text =
      select(node, operands, "t", std::to_string(symbols_.writer.marks().of_site(site)), code);
  text += symbols_.assign(results.first(count),
                          fmt::format("{}(t + 1{})", code, after_commas(operands)), type);
  if (results.size() > count) {
    return text + fmt::format(" {0} = THREW; if (LIKELY(!{0})) t[1] = 0;", results.back());
  }
  if (node.unwinds) text += fmt::format(" if (UNLIKELY(THREW)) {{ {} }}", unwind());
  return text + " t[1] = 0;";
}

/// Whether tail calls alone may lead back from the callee to this function.
bool CallWriter::may_cycle(const ir::Node& call) const {
  const uint32_t callee = calls().callee_vertex(call.opcode, call.index);
  const bool is_direct = call.is(Opcode::call);
  if (is_direct && !calls().makes_tail_calls(callee)) return false;
  return !calls().knows_tables() ||
         (calls().is_recursive(function_) && calls().is_recursive(callee));
}

std::string CallWriter::restart(Names operands) const {
  const std::vector<ValueType>& types = module().type_of(function_).parameters;
  std::string reads;
  std::string writes;
  for (size_t i = 0; i < types.size(); ++i) {
    reads += fmt::format("{} next{} = {}; ", c_type(types[i]), i, operands[i]);
    writes += fmt::format("v{0} = next{0}; ", i);
  }
  return fmt::format("{{ {}{}goto b0; }}", reads, writes);
}

/// The statements that follow return `results`. If the callee throws, it says so in this function's
/// own mark.
std::string CallWriter::tail_call(const ir::Node& node, Names operands, Names results) {
  if (node.is(Opcode::call) && node.index == function_) return restart(operands);
  const uint32_t type = type_of(node);
  std::string code;
  if (!may_cycle(node)) {
    const std::string mark = select(node, operands, "t - 1", "OWN_SITE", code);
    return mark +
           symbols_.assign(results, fmt::format("{}(t{})", code, after_commas(operands)), type);
  }
  const FunctionType& signature = module().types[type];
  symbols_.entries.insert(type);
  std::string text = "{ u32 chained = *t & FERRY_CHAINED; ";
  text += select(node, operands, "t - 1", "OWN_SITE + FERRY_CHAINED + FERRY_PASSED", code);
  text +=
      fmt::format("CONTEXT->tail_code = (FerryCode*){}; CONTEXT->tail_entry = e{}; ", code, type);
  text += copy_each(values_in("CONTEXT->tail_arguments", signature.parameters), operands);
  return text + fmt::format("if (chained) {} u64 results[{}]; make_tail_calls(t, results); {}}}",
                            leave_without_results(), std::max<size_t>(1, 2 * results.size()),
                            copy_each(results, values_in("results", signature.results)));
}

std::string CallWriter::raise(const ir::Node& node, Names operands) const {
  if (node.is(Opcode::throw_ref)) {
    return fmt::format("SERVE(THROW_REF, 0, 0, {0}[0], {0}[1]);", operands[0]);
  }
  const std::vector<ValueType>& types = module().type_of_tag(node.index).parameters;
  const uint32_t words = payload_words(types);
  return fmt::format("{{ u64 words[{}] = {{0}}; {}SERVE_ON(THROW, {}, {}, words); }}",
                     words / 2 + 1, copy_each(payload_in("words", types), operands), node.index,
                     words);
}

std::string CallWriter::try_clause(const ir::Node& node, Names results) const {
  std::span<const ValueType> types;
  if (node.index != ir::any_tag) types = module().type_of_tag(node.index).parameters;
  const uint32_t words = payload_words(types);
  return fmt::format(
      "{{ u64 words[{}] = {{0}}; {} = SERVE_ON(CATCH, {}u, {}, words) != 0; {}{} = AT(vec128, "
      "words); }}",
      words / 2 + 3, results.front(), node.index, words,
      copy_each(results.subspan(1, types.size()), payload_in("words + 2", types)), results.back());
}

std::string CallWriter::unwind() const {
  if (!calls().has_handlers()) return "raise_trap(TRAP_EXCEPTION, at);";
  return "*t |= FERRY_THROWN; " + leave_without_results();
}

}  // namespace ferry
