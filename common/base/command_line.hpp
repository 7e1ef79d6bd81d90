// How every verb reads its flags, so that help, version and wrong usage look alike.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <initializer_list>

#include "common/base/text.hpp"
#include "common/base/usage.hpp"

namespace ferry::cli {

/// Ends the help of `app` with these commands.
inline void add_examples(CLI::App& app, std::initializer_list<const char*> commands) {
  std::string text = commands.size() == 1 ? "Example:" : "Examples:";
  for (const char* command : commands) text += fmt::format("\n  {}", command);
  app.footer(text);
}

/// A transform for a whole number in decimal. CLI11 alone reads 010 as eight.
inline CLI::Validator number_between(uint64_t low, uint64_t high) {
  return CLI::Validator(
      [=](std::string& text) {
        uint64_t number = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (error != std::errc() || *end != '\0' || number < low || number > high) {
          return fmt::format("{} is not a whole number in the range {} to {}", text, low, high);
        }
        text = std::to_string(number);
        return std::string();
      },
      "");
}

/// The same for a number of bytes, with an optional unit such as K, MB or GiB.
inline CLI::Validator size_between(uint64_t low, uint64_t high) {
  return CLI::Validator(
      [=](std::string& text) {
        const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
        if (digits > 0) text.erase(0, std::min(text.find_first_not_of('0'), digits - 1));
        if (digits == 0 || text.find_first_of(".,") != text.npos ||
            !CLI::AsSizeValue(false)(text).empty()) {
          return std::string("expected a whole number of bytes, such as 65536, 512K or 1536M");
        }
        return number_between(low, high)(text);
      },
      "");
}

/// Refuses what a shell was meant to fill in, which would name a place that nobody chose.
inline CLI::Validator whole_path() {
  return CLI::Validator(
      [](const std::string& text) -> std::string {
        if (text.empty()) return "the path is empty";
        if (text[0] != '~' && text[0] != '$') return {};
        return fmt::format("{} is not expanded here; write the whole path", text[0]);
      },
      "");
}

/// `arguments` follow the verb, and `app` is named as the user types it. Gives false if it has
/// answered --help or --version instead. Throws UsageError.
inline bool parse(CLI::App& app, std::vector<std::string> arguments) try {
  app.set_version_flag("--version", version_line, "Print the version and exit")->group("Options");
  std::ranges::reverse(arguments);
  app.parse(std::move(arguments));
  return true;
} catch (const CLI::Success& request) {
  app.exit(request);
  return false;
} catch (const CLI::ParseError& error) {
  throw UsageError(fmt::format("{}; see `{} --help`", printable(error.what()), app.get_name()));
}

}  // namespace ferry::cli
