#include "server/gateway/cli/settings.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace ferry {
namespace {

using Text = std::string_view;

/// Text that is pasted from a web page has no-break spaces.
constexpr Text spaces[] = {" ", "\t", "\u00a0"};
constexpr Text quotes[] = {"\"", "'", "`", "“", "”", "„", "‘", "’", "«", "»"};

/// Takes `mark` off the front of `rest`, if it is there.
bool take(Text& rest, Text mark) {
  if (!rest.starts_with(mark)) return false;
  rest.remove_prefix(mark.size());
  return true;
}

void skip_spaces(Text& rest) {
  while (std::ranges::any_of(spaces, [&](Text space) { return take(rest, space); })) {
  }
}

/// Up to one of `stops`, or a comment after a space, and without the spaces before either.
Text take_unquoted(Text& rest, Text stops) {
  size_t size = 0;
  for (; size < rest.size(); ++size) {
    Text next = rest.substr(size);
    skip_spaces(next);
    const bool after_space = size == 0 || next.size() < rest.size() - size;
    if (next.empty() || stops.find(next[0]) != Text::npos || (after_space && next[0] == '#')) break;
  }
  const Text taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::string take_value(Text& rest, Text stops) {
  skip_spaces(rest);
  Text value;
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    const size_t end = rest.find(rest[0], 1);
    if (end == Text::npos) fail("its quote is not closed");
    value = rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
  } else {
    value = take_unquoted(rest, stops);
    if (std::ranges::any_of(quotes, [&](Text quote) { return value.find(quote) != Text::npos; })) {
      fail("put the whole value between straight quotes, \" or '");
    }
  }
  if (value.empty()) fail("it has no value; give one, or remove the line");
  skip_spaces(rest);
  return std::string(value);
}

void read_line(Text rest, std::vector<Setting>& settings) {
  skip_spaces(rest);
  if (is_finished(rest) || rest.starts_with(';')) return;
  std::string name(take_unquoted(rest, "=:"));
  std::ranges::replace(name, '_', '-');
  skip_spaces(rest);
  if (!take(rest, "=")) fail("write NAME = VALUE, with a flag's name and no sections");
  auto setting = std::ranges::find(settings, name, &Setting::name);
  if (setting == settings.end()) setting = settings.insert(setting, {name, {}});

  skip_spaces(rest);
  // An IPv6 address begins with a bracket too, but goes on with its port.
  if (Text all = rest; take_unquoted(all, "").find("]:") == Text::npos && take(rest, "[")) {
    setting->values.push_back(take_value(rest, ",]"));
    while (take(rest, ",")) setting->values.push_back(take_value(rest, ",]"));
    if (!take(rest, "]")) fail("its list is not closed");
  } else {
    setting->values.push_back(take_value(rest, ""));
  }
  if (!is_finished(rest)) fail("only a # comment may follow the value");
}

}  // namespace

std::vector<Setting> parse_settings(Text text) {
  if (text.find('\0') != Text::npos) fail("it is not UTF-8");
  take(text, "\xEF\xBB\xBF");
  std::vector<Setting> settings;
  for (size_t number = 1; !text.empty(); ++number) {
    const Text line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    take(text, "\r");
    take(text, "\n");
    try {
      read_line(line, settings);
    } catch (const Error& error) {
      fail("line {}: {}", number, error.what());
    }
  }
  return settings;
}

}  // namespace ferry
