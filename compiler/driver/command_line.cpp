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

bool is_assembly_file(const std::string& path) { return has_suffix(path, {".s", ".S", ".sx"}); }

bool takes_separate_value(std::string_view flag) {
  return is_one_of(flag, {"-o", "-x", "-I", "-D", "-U", "-L", "-l", "-u", "-z", "-e", "-B"}) ||
         is_one_of(flag, {"-MF", "-MT", "-MQ", "-MJ", "-include", "-imacros", "-include-pch"}) ||
         is_one_of(flag, {"-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot"}) ||
         is_one_of(flag, {"-Xclang", "-Xlinker", "-Xpreprocessor", "-mllvm", "--param", "-target"});
}

bool is_for_linker(std::string_view flag) {
  return flag.starts_with("-mexec-model=") ||
         is_one_of(flag, {"-u", "-e", "-nostartfiles", "-nostdlib", "-nodefaultlibs"});
}

/// Flags that Makefiles pass for another processor or for shared libraries, or that would undo
/// Ferry's work: the profile needs symbols, and the pass needs to see the code before it is
/// inlined. Of x86's extensions only those that it always has are here, so that a probe for another
/// fails.
bool is_ignored(std::string_view flag) {
  const bool is_other_processor =
      flag.starts_with("-mcpu=") && !is_one_of(flag, {"-mcpu=mvp", "-mcpu=generic"});
  return is_other_processor ||
         starts_with_one_of(flag, {"-march=", "-mtune=", "-mfpmath=", "-flto", "-fcf-protection",
                                   "-fuse-ld=", "-static", "-shared-lib"}) ||
         is_one_of(flag, {"-m64", "-msse", "-msse2", "-pthread", "-s", "-rdynamic"}) ||
         is_one_of(flag, {"-fPIC", "-fpic", "-fPIE", "-fpie", "-pie", "-no-pie"});
}

/// Another compiler's own libraries, whose content every program gets anyway.
bool is_built_in(std::string_view library) {
  return is_one_of(library, {"gomp", "omp", "atomic", "gcc", "gcc_s", "gcc_eh", "ssp"}) ||
         is_one_of(library, {"stdc++", "stdc++fs", "supc++", "c++fs"});
}

/// The linker's flags that mean something only for ELF, for shared libraries, or for a linker that
/// reads each archive once. GNU ld takes them with one dash or two, and they are given without.
bool is_ignored_by_linker(std::string_view name) {
  return is_one_of(name, {"s", "strip-all", "x", "discard-all", "X", "discard-locals"}) ||
         is_one_of(name, {"start-group", "end-group", "(", ")", "push-state", "pop-state"}) ||
         is_one_of(name, {"as-needed", "no-as-needed", "no-undefined", "E", "export-dynamic"}) ||
         is_one_of(name, {"allow-shlib-undefined", "no-allow-shlib-undefined", "pie", "no-pie"}) ||
         is_one_of(name,
                   {"Bstatic", "Bdynamic", "static", "undefined-version", "default-symver"}) ||
         is_one_of(name, {"no-undefined-version", "enable-new-dtags", "disable-new-dtags"}) ||
         is_one_of(name, {"copy-dt-needed-entries", "no-copy-dt-needed-entries", "eh-frame-hdr"}) ||
         is_one_of(name, {"sort-common", "warn-common", "relax", "no-relax", "build-id"}) ||
         name.starts_with("Bsymbolic");
}

/// The same, of those that have a value: after `=`, or as the next word.
bool is_ignored_with_value(std::string_view name) {
  return is_one_of(name, {"rpath", "rpath-link", "R", "soname", "h", "version-script"}) ||
         is_one_of(name, {"dynamic-list", "export-dynamic-symbol", "retain-symbols-file"}) ||
         is_one_of(name, {"exclude-libs", "hash-style", "icf", "sort-section"}) ||
         name == "compress-debug-sections";
}

/// The keywords of `-z` that harden an ELF file or steer its loader.
bool is_ignored_keyword(std::string_view keyword) {
  return is_one_of(keyword, {"relro", "norelro", "now", "lazy", "defs", "undefs", "origin"}) ||
         is_one_of(keyword, {"noexecstack", "nodelete", "nodlopen", "text", "notext"}) ||
         is_one_of(keyword, {"separate-code", "noseparate-code", "pack-relative-relocs"}) ||
         starts_with_one_of(keyword, {"max-page-size=", "common-page-size="});
}

/// Clang does all that is asked, and there is nothing to link.
bool stops_before_linking(std::string_view flag) {
  return is_one_of(flag, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version", "-###"}) ||
         starts_with_one_of(flag, {"-print-", "--print-", "-dumpversion", "-dumpmachine"});
}

void refuse_if_unsupported(std::string_view flag) {
  if (flag.starts_with("-save-temps")) fail("{} is not supported: use -E, -S or -c", flag);
  if (is_one_of(flag, {"-mno-atomics", "-mno-bulk-memory"})) {
    fail("{} is not supported: thread-local variables need that feature", flag);
  }
}

class Parser {
 public:
  void add_file(const std::string& path) {
    line_.has_inputs = true;
    if (!language_.empty() || is_cpp_file(path) || is_assembly_file(path) ||
        has_suffix(path, {".c", ".i", ".h"})) {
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
    } else if (is_one_of(flag, {"-shared", "-r"})) {
      line_.product = flag == "-r" ? Product::object : Product::shared_library;
    } else if (starts_with_one_of(flag, {"-l", "-L", "-z"})) {
      for (const std::string& word : words) add_linker_word(word);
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
    if (!awaits_value_.empty()) fail("the linker's {} needs a value", awaits_value_);
    if (!line_.has_inputs && (line_.has_flag({"-v"}) || line_.asks_linker)) line_.links = false;
    return std::move(line_);
  }

 private:
  void add_linker_word(const std::string& word) {
    if (!awaits_value_.empty()) return add_linker_value(std::exchange(awaits_value_, ""), word);
    if (!word.starts_with('-')) return pass_to_linker(word);
    if (is_one_of(word, {"-l", "-L", "-z"})) {
      awaits_value_ = word;
    } else if (starts_with_one_of(word, {"-l", "-L", "-z"})) {
      add_linker_value(word.substr(0, 2), word.substr(2));
    } else {
      add_linker_flag(word);
    }
  }

  void add_linker_flag(const std::string& flag) {
    const std::string_view text = std::string_view(flag).substr(flag.starts_with("--") ? 2 : 1);
    const std::string_view name = text.substr(0, text.find('='));
    if (is_one_of(name, {"version", "v", "V", "help"})) line_.asks_linker = true;
    if (is_ignored_with_value(name)) {
      if (name == text) awaits_value_ = flag;
    } else if (!is_ignored_by_linker(name)) {
      pass_to_linker(flag);
    }
  }

  void add_linker_value(const std::string& flag, const std::string& value) {
    if (flag == "-L" || (flag == "-l" && !is_built_in(value))) line_.link.push_back(flag + value);
    if (flag == "-z" && !is_ignored_keyword(value)) pass_to_linker(flag + value);
  }

  void pass_to_linker(const std::string& word) {
    line_.link.insert(line_.link.end(), {"-Xlinker", word});
  }

  CommandLine line_;
  std::string language_;
  std::string awaits_value_;  ///< The linker's last flag, if its next word is that flag's value.
};

}  // namespace

bool Source::is_cpp() const {
  return language.empty() ? is_cpp_file(path) : language.starts_with("c++");
}

bool Source::is_assembly() const {
  return language.empty() ? is_assembly_file(path) : language.starts_with("assembler");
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
