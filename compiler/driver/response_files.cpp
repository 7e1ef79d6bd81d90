// Splits a response file at white space, minding quotes and backslashes.
#include "compiler/driver/response_files.hpp"

#include <cctype>
#include <optional>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace ferry::cc {
namespace {

constexpr int max_files = 1000;

std::vector<std::string> words_of(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string> words;
  bool in_word = false;
  std::optional<char> quote;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (!quote && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (letter == '\\' && at + 1 < text.size()) {
      words.back() += text[++at];
    } else if (letter == quote) {
      quote.reset();
    } else if (!quote && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  return words;
}

}  // namespace

std::vector<std::string> expand_response_files(std::span<const std::string> arguments) {
  std::vector<std::string> expanded;
  std::vector<std::string> pending(arguments.rbegin(), arguments.rend());
  for (int files = 0; !pending.empty();) {
    std::string next = std::move(pending.back());
    pending.pop_back();
    if (!next.starts_with('@')) {
      expanded.push_back(std::move(next));
      continue;
    }
    if (++files > max_files)
      fail("{}: over {} response files; does one name itself?", next, max_files);
    const std::vector<std::string> words = words_of(read_text(next.substr(1)));
    pending.insert(pending.end(), words.rbegin(), words.rend());
  }
  return expanded;
}

}  // namespace ferry::cc
