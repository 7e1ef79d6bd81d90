// Knows just enough of clang's flags to tell which step each belongs to. Clang judges the rest.
#include "compiler/driver/command_line.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <sstream>
#include <string_view>
#include <utility>

#include "common/base/error.hpp"
#include "compiler/driver/response_files.hpp"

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
  return is_one_of(flag, {"-o", "-x", "-I", "-D", "-U", "-L", "-l", "-u", "-z", "-e", "-B"}) ||
         is_one_of(flag, {"-MF", "-MT", "-MQ", "-MJ", "-include", "-imacros", "-include-pch"}) ||
         is_one_of(flag, {"-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot"}) ||
         is_one_of(flag, {"-Xclang", "-Xlinker", "-Xpreprocessor", "-mllvm", "--param", "-target"});
}

bool is_for_linker(std::string_view flag) {
  return starts_with_one_of(flag, {"-l", "-L", "-mexec-model="}) ||
         is_one_of(flag, {"-u", "-z", "-e", "-nostartfiles", "-nostdlib", "-nodefaultlibs"});
}

/// Flags that Makefiles pass for another processor or for what Ferry links anyway, or that would
/// undo its work: the profile needs symbols, and the pass needs to see the code before it is
/// inlined.
bool is_ignored(std::string_view flag) {
  const bool is_other_processor =
      flag.starts_with("-mcpu=") && !is_one_of(flag, {"-mcpu=mvp", "-mcpu=generic"});
  return is_other_processor ||
         starts_with_one_of(flag, {"-march=", "-mtune=", "-flto", "-fcf-protection"}) ||
         is_one_of(flag,
                   {"-m64", "-pthread", "-static", "-s", "-fPIC", "-fpic", "-fPIE", "-fpie"}) ||
         is_one_of(flag, {"-lgomp", "-lomp", "-latomic", "-lstdc++", "-lgcc"});
}

/// The same, of the linker's own flags. Most are about shared libraries.
bool is_ignored_by_linker(std::string_view flag) {
  return flag.starts_with("-rpath") ||
         is_one_of(flag, {"-s", "--strip-all", "--as-needed", "--no-as-needed", "--start-group",
                          "--end-group"});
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
  if (flag.starts_with("-save-temps")) fail("{} is not supported: use -E, -S or -c", flag);
  if (is_one_of(flag, {"-mno-atomics", "-mno-bulk-memory"})) {
    fail("{} is not supported: thread-local variables need that feature", flag);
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
    } else if (flag.starts_with("-MF")) {
      line_.dependency_file = value("-MF");
    } else if (starts_with_one_of(flag, {"-Wp,-MD,", "-Wp,-MMD,"})) {
      line_.compile.emplace_back(flag.starts_with("-Wp,-MD,") ? "-MD" : "-MMD");
      line_.dependency_file = flag.substr(flag.find("D,") + 2);
    } else if (flag.starts_with("-x")) {
      language_ = value("-x") == "none" ? "" : value("-x");
    } else if (flag == "-target" || flag.starts_with("--target=")) {
      const std::string target = value("--target=");
      if (!target.starts_with("wasm32")) fail("the only target is wasm32-wasi, not {}", target);
    } else if (flag == "-Xlinker") {
      add_linker_word(words[1]);
    } else if (flag.starts_with("-Wl,")) {
      std::istringstream list(value("-Wl,"));
      for (std::string word; std::getline(list, word, ',');) add_linker_word(word);
    } else if (is_one_of(flag, {"-fopenmp", "-fno-openmp"}) || flag.starts_with("-fopenmp=")) {
      line_.openmp = flag != "-fno-openmp";
    } else if (flag.starts_with("-g")) {
      line_.debug = flag != "-g0";
    } else {
      if (stops_before_linking(flag)) line_.links = false;
      if (flag.starts_with("-isystem")) line_.system_folders.push_back(value("-isystem"));
      Arguments& step = is_for_linker(flag) ? line_.link : line_.compile;
      step.insert(step.end(), words.begin(), words.end());
    }
  }

  CommandLine finish() && {
    if (!line_.has_inputs && line_.has_flag({"-v"})) line_.links = false;
    return std::move(line_);
  }

 private:
  void add_linker_word(const std::string& word) {
    const bool is_folder =
        std::exchange(folder_follows_, is_one_of(word, {"-rpath", "-rpath-link"}));
    if (!is_folder && !is_ignored_by_linker(word))
      line_.link.insert(line_.link.end(), {"-Xlinker", word});
  }

  CommandLine line_;
  std::string language_;
  bool folder_follows_ = false;
};

}  // namespace

bool Source::is_cpp() const {
  return language.empty() ? is_cpp_file(path) : language.starts_with("c++");
}

bool CommandLine::has_flag(Names names) const {
  return std::ranges::any_of(compile, [&](auto& flag) { return is_one_of(flag, names); });
}

CommandLine parse_command_line(std::span<const std::string> given) {
  const Arguments expanded = expand_response_files(given);
  std::span arguments(expanded);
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
