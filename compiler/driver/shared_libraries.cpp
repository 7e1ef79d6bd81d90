// The linker takes from an archive only the members that a program names, while a loader runs the
// constructors of all of a shared library. So the pass gives each object with constructors a mark,
// a library gets an anchor that refers to its objects' marks, and a link asks for every anchor.
#include "compiler/driver/shared_libraries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <set>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/paths.hpp"
#include "compiler/driver/toolchain.hpp"
#include "compiler/pass/constructor_marks.hpp"

namespace ferry::cc {
namespace {

namespace fs = std::filesystem;

/// Followed by as many digits as a mark has.
constexpr std::string_view anchor_prefix = "__ferry_library.";

bool is_archive(const fs::path& path) {
  std::string magic(8, 0);
  std::ifstream(path).read(magic.data(), static_cast<std::streamsize>(magic.size()));
  return magic == "!<arch>\n" || magic == "!<thin>\n";
}

bool is_shared_library(const fs::path& path) {
  const std::string name = path.filename();
  return (name.ends_with(".so") || name.find(".so.") != std::string::npos) && is_archive(path);
}

/// The symbols in an object or an archive that are `prefix` and then a mark's digits.
std::set<std::string> numbered_symbols(const fs::path& path, std::string_view prefix) {
  const std::string bytes = read_text(path);
  std::set<std::string> symbols;
  for (size_t at = 0; (at = bytes.find(prefix, at)) != std::string::npos; at += prefix.size()) {
    const std::string digits = bytes.substr(at + prefix.size(), mark_digits);
    if (digits.size() == mark_digits && digits.find_first_not_of("0123456789abcdef") == digits.npos)
      symbols.insert(std::string(prefix) + digits);
  }
  return symbols;
}

/// In each folder a shared library comes first, as on Linux. One of the host's is passed over.
std::optional<fs::path> find_library(const std::string& name, const Arguments& inputs) {
  const Arguments files = name.starts_with(':')
                              ? Arguments{name.substr(1)}
                              : Arguments{"lib" + name + ".so", "lib" + name + ".a"};
  for (const std::string& input : inputs) {
    if (!input.starts_with("-L")) continue;
    for (const std::string& file : files) {
      if (const fs::path path = fs::path(input.substr(2)) / file; is_archive(path)) return path;
    }
  }
  return std::nullopt;
}

/// Whether every program gets the content of the library that `flag` names.
bool is_standard_library(const std::string& flag) {
  return flag == "-lc" || is_archive(private_path("guest/lib") / ("lib" + flag.substr(2) + ".a"));
}

fs::path make_anchor(const std::set<std::string>& marks, const fs::path& folder) {
  std::string text;
  std::string addresses;
  for (const std::string& mark : marks) {
    const std::string digits = mark.substr(constructor_mark_prefix.size());
    text += fmt::format("extern char mark_{} __asm__(\"{}\");\n", digits, mark);
    addresses += fmt::format("&mark_{}, ", digits);
  }
  text +=
      fmt::format("__attribute__((weak, used)) char* anchor[] __asm__(\"{}{:0{}x}\") = {{{}}};\n",
                  anchor_prefix, std::hash<std::string>{}(text), mark_digits, addresses);
  write_file(folder / "anchor.c", text);
  run_clang({"-c", folder / "anchor.c", "-o", folder / "anchor.o"});
  return folder / "anchor.o";
}

}  // namespace

Arguments with_shared_libraries(const Arguments& inputs) {
  Arguments resolved;
  std::set<std::string> anchors;
  for (const std::string& input : inputs) {
    const auto found =
        input.starts_with("-l") ? find_library(input.substr(2), inputs) : std::nullopt;
    resolved.push_back(found.value_or(input));
    if (is_shared_library(resolved.back())) {
      anchors.merge(numbered_symbols(resolved.back(), anchor_prefix));
    }
  }
  for (const std::string& anchor : anchors) resolved.push_back("-Wl,--undefined=" + anchor);
  return resolved;
}

void make_shared_library(const Arguments& inputs, const fs::path& output) {
  // `L` adds the members of an archive in place of the archive.
  Arguments command{"llvm-ar-22", "qcsL", output};
  std::set<std::string> marks;
  bool takes_whole_archives = false;
  std::string_view previous;
  for (const std::string& input : inputs) {
    const std::string_view flag = std::exchange(previous, input);
    if (input.ends_with("-whole-archive"))
      takes_whole_archives = !input.ends_with("no-whole-archive");
    if (input.starts_with("-l") && !is_standard_library(input)) {
      fail("cannot find the library {} in any folder that -L names", input);
    }
    const bool is_value =
        flag == "-u" || flag == "-e" || (flag == "-Xlinker" && !is_archive(input));
    if (input.starts_with('-') || is_value) continue;
    if (takes_whole_archives || !is_archive(input)) {
      marks.merge(numbered_symbols(input, constructor_mark_prefix));
    }
    command.push_back(input);
  }
  if (!marks.empty()) command.push_back(make_anchor(marks, output.parent_path()));
  run_tool(std::move(command));
}

}  // namespace ferry::cc
