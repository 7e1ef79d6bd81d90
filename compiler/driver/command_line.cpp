// Knows just enough of clang's flags to tell which step each belongs to. Clang judges the rest.
#include "compiler/driver/command_line.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "vm/support/error.hpp"

namespace ferry::cc {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view text, Names names) {
  return std::ranges::find(names, text) != names.end();
}

bool starts_with_one_of(std::string_view text, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool has_suffix(const std::string& path, Names suffixes) {
  return is_one_of(std::filesystem::path(path).extension().native(), suffixes);
}

bool is_cpp_file(const std::string& path) {
  return has_suffix(path, {".cpp", ".cc", ".cxx", ".c++", ".cp", ".C", ".CPP", ".ii", ".hpp"});
}

bool takes_separate_value(std::string_view flag) {
  return is_one_of(flag, {"-o",
                          "-x",
                          "-I",
                          "-D",
                          "-U",
                          "-L",
                          "-l",
                          "-u",
                          "-z",
                          "-e",
                          "-MF",
                          "-MT",
                          "-MQ",
                          "-MJ",
                          "-include",
                          "-imacros",
                          "-isystem",
                          "-iquote",
                          "-idirafter",
                          "-include-pch",
                          "-Xclang",
                          "-Xlinker",
                          "-Xpreprocessor",
                          "-mllvm",
                          "--param"});
}

bool is_for_linker(std::string_view flag) {
  return starts_with_one_of(flag, {"-l", "-L", "-Wl,", "-mexec-model="}) ||
         is_one_of(flag,
                   {"-Xlinker", "-u", "-z", "-e", "-nostartfiles", "-nostdlib", "-nodefaultlibs"});
}

/// Flags that Makefiles pass for another processor or for what Ferry links anyway, or that would
/// undo its work: the profile needs symbols, and the pass needs to see the code before it is
/// inlined.
bool is_ignored(std::string_view flag) {
  return starts_with_one_of(flag,
                            {"-march=", "-mtune=", "-flto", "-fopenmp=", "--target=wasm32"}) ||
         is_one_of(flag, {"-pthread", "-lgomp", "-lomp", "-latomic", "-lstdc++", "-static", "-s",
                          "-Wl,-s", "-Wl,--strip-all", "-fPIC", "-fpic", "-fPIE", "-fpie"});
}

/// Clang does all that is asked, and there is nothing to link.
bool stops_before_linking(std::string_view flag) {
  return is_one_of(flag, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version", "-###"}) ||
         starts_with_one_of(flag, {"-print-", "--print-", "-dumpversion", "-dumpmachine"});
}

void refuse_if_unsupported(std::string_view flag) {
  if (is_one_of(flag, {"-shared", "-r"})) {
    fail("{} is not supported: a module is a whole program; put objects in a static library", flag);
  }
  if (is_one_of(flag, {"-fwasm-exceptions", "-matomics"})) {
    fail("{} is not supported: it needs more than WebAssembly 2.0; see docs/compiling.md", flag);
  }
}

class Parser {
 public:
  void add_file(const std::string& path) {
    line_.has_inputs = true;
    if (!language_.empty() || is_cpp_file(path) || has_suffix(path, {".c", ".i", ".h"})) {
      line_.sources.push_back({path, language_, line_.link.size()});
    }
    line_.link.push_back(path);
  }

  /// `words` is the flag, and its value if that is separate.
  void add_flag(std::span<const std::string> words) {
    const std::string& flag = words.front();
    const auto value = [&](std::string_view name) {
      return words.size() > 1 ? words[1] : flag.substr(name.size());
    };
    refuse_if_unsupported(flag);
    if (is_ignored(flag)) return;
    if (flag.starts_with("-o")) {
      line_.output = value("-o");
    } else if (flag.starts_with("-x")) {
      language_ = value("-x") == "none" ? "" : value("-x");
    } else if (is_one_of(flag, {"-fopenmp", "-fno-openmp"})) {
      line_.openmp = flag == "-fopenmp";
    } else if (flag.starts_with("-g")) {
      line_.debug = flag != "-g0";
    } else {
      if (stops_before_linking(flag)) line_.links = false;
      if (flag.starts_with("-isystem")) line_.system_folders.push_back(value("-isystem"));
      Arguments& step = is_for_linker(flag) ? line_.link : line_.compile;
      step.insert(step.end(), words.begin(), words.end());
    }
  }

  CommandLine finish() && { return std::move(line_); }

 private:
  CommandLine line_;
  std::string language_;
};

}  // namespace

bool Source::is_cpp() const {
  return language.empty() ? is_cpp_file(path) : language.starts_with("c++");
}

CommandLine parse_command_line(std::span<const std::string> arguments) {
  Parser parser;
  while (!arguments.empty()) {
    const std::string& first = arguments.front();
    const size_t words = takes_separate_value(first) ? 2 : 1;
    if (words > arguments.size()) fail("{} needs a value", first);
    if (first.starts_with('-') && first != "-") {
      parser.add_flag(arguments.first(words));
    } else {
      parser.add_file(first);
    }
    arguments = arguments.subspan(words);
  }
  return std::move(parser).finish();
}

}  // namespace ferry::cc
