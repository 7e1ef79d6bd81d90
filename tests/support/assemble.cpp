// Assembles WebAssembly text with wat2wasm, which in Debian lacks the standard form of exceptions.
//
// What it cannot write is assembled twice, with two different stand-ins of one byte each. The bytes
// in which the results differ are then replaced.
#include <algorithm>
#include <sstream>

#include "common/base/error.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

struct StandIn {
  std::string_view word;
  std::string_view texts[2];
  uint8_t first_byte;  ///< Of `texts[0]`.
  uint8_t byte;
};

constexpr StandIn stand_ins[] = {
    {"try_table", {"block", "loop"}, 0x02, 0x1f},
    {"throw_ref", {"drop", "return"}, 0x1a, 0x0a},
    {"exnref", {"externref", "funcref"}, 0x6f, 0x69},
    {"ref.null exn", {"ref.null extern", "ref.null func"}, 0x6f, 0x69}};
/// Each byte of a try_table's clauses has one of these.
constexpr std::string_view clause_texts[] = {"(nop) ", "(unreachable) "};

/// Moves a run of clauses from the start of `text` to `bytes`.
void read_clauses(std::string_view& text, std::vector<uint8_t>& bytes) {
  const size_t count = bytes.size();
  bytes.push_back(0);
  while (text.starts_with("(catch")) {
    std::istringstream clause(std::string(text.substr(0, text.find(')'))));
    std::string kind;
    clause >> kind;
    bytes.push_back(2 * kind.starts_with("(catch_all") + kind.ends_with("_ref"));
    for (int number = 0; clause >> number;) bytes.push_back(static_cast<uint8_t>(number));
    ++bytes[count];
    text.remove_prefix(text.find_first_not_of(" \n", text.find(')') + 1));
  }
}

std::string with_stand_ins(std::string_view text, size_t which, std::vector<uint8_t>& clauses) {
  std::string result;
  clauses.clear();
  while (!text.empty()) {
    const auto* found = std::ranges::find_if(
        stand_ins, [&](const StandIn& each) { return text.starts_with(each.word); });
    if (found != std::end(stand_ins)) {
      result += found->texts[which];
      text.remove_prefix(found->word.size());
    } else if (text.starts_with("(catch")) {
      const size_t before = clauses.size();
      read_clauses(text, clauses);
      for (size_t i = before; i < clauses.size(); ++i) result += clause_texts[which];
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

std::vector<uint8_t> run_wat2wasm(std::string_view text) {
  const std::filesystem::path module = scratch_path("module.wasm");
  output_of({"wat2wasm", "--debug-names", "--no-check", "--enable-exceptions", "--enable-tail-call",
             "--enable-threads", "--enable-extended-const", scratch_file("module.wat", text), "-o",
             module});
  return read_file(module);
}

}  // namespace

std::vector<uint8_t> assemble(std::string_view text) {
  const auto is_used = [&](const StandIn& each) { return text.find(each.word) != text.npos; };
  if (std::ranges::none_of(stand_ins, is_used)) return run_wat2wasm(text);
  std::vector<uint8_t> clauses;
  std::vector<uint8_t> bytes = run_wat2wasm(with_stand_ins(text, 0, clauses));
  const std::vector<uint8_t> other = run_wat2wasm(with_stand_ins(text, 1, clauses));
  if (bytes.size() != other.size()) fail("two types differ only in exnref and another reference");
  size_t next_clause = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] == other[i]) continue;
    const auto* found = std::ranges::find(stand_ins, bytes[i], &StandIn::first_byte);
    bytes[i] = found != std::end(stand_ins) ? found->byte : clauses.at(next_clause++);
  }
  return bytes;
}

}  // namespace ferry::test
