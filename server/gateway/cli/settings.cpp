#include "server/gateway/cli/settings.hpp"

#include <ini.h>

#include <algorithm>
#include <climits>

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

void read_values(Text rest, std::vector<std::string>& values) {
  skip_spaces(rest);
  // An IPv6 address begins with a bracket too, but goes on with its port.
  if (Text all = rest; take_unquoted(all, "").find("]:") == Text::npos && take(rest, "[")) {
    values.push_back(take_value(rest, ",]"));
    while (take(rest, ",")) values.push_back(take_value(rest, ",]"));
    if (!take(rest, "]")) fail("its list is not closed");
  } else {
    values.push_back(take_value(rest, ""));
  }
  skip_spaces(rest);
  if (!rest.empty() && rest[0] != '#') fail("only a # comment may follow the value");
}

struct Reading {
  std::vector<Setting> settings;
  std::string problem = "write NAME = VALUE, with a flag's name and no sections";
};

/// inih's callback, through which nothing may be thrown.
int read_setting(void* self, const char* section, const char* key, const char* value) try {
  std::vector<Setting>& settings = static_cast<Reading*>(self)->settings;
  Text rest = key;
  std::string name(take_unquoted(rest, ""));
  std::ranges::replace(name, '_', '-');
  auto setting = std::ranges::find(settings, name, &Setting::name);
  if (setting == settings.end()) setting = settings.insert(setting, {name, {}});
  read_values(value, setting->values);
  return *section == '\0';
} catch (const Error& error) {
  static_cast<Reading*>(self)->problem = error.what();
  return 0;
}

}  // namespace

std::vector<Setting> parse_settings(Text text) {
  if (text.find('\0') != Text::npos) fail("it is not UTF-8");
  take(text, "\xEF\xBB\xBF");
  // inih ends a line only at a line feed, and knows no no-break space.
  std::string lines;
  for (skip_spaces(text); !text.empty();) {
    const bool ends_line = take(text, "\r\n") || take(text, "\r") || take(text, "\n");
    lines += ends_line ? '\n' : text[0];
    ends_line ? skip_spaces(text) : text.remove_prefix(1);
  }
  ini_allow_multiline = ini_allow_inline_comments = ini_use_stack = false;
  ini_allow_realloc = ini_stop_on_first_error = true;
  ini_max_line = INT_MAX;
  Reading reading;
  const int line = ini_parse_string(lines.c_str(), read_setting, &reading);
  if (line != 0) fail("line {}: {}", line, reading.problem);
  return std::move(reading.settings);
}

}  // namespace ferry
