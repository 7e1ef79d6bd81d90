#include "common/base/paths.hpp"

namespace ferry {
namespace {

std::filesystem::path own_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

/// Programs run from PREFIX/bin, or from a folder two levels under PREFIX such as lib/ferry.
std::filesystem::path prefix() {
  const std::filesystem::path parent = own_folder().parent_path();
  return std::filesystem::is_directory(parent / "lib/ferry") ? parent : parent.parent_path();
}

}  // namespace

std::filesystem::path command_path(std::string_view name) {
  const std::filesystem::path sibling = own_folder() / name;
  return std::filesystem::exists(sibling) ? sibling : prefix() / "bin" / name;
}

std::filesystem::path private_path(std::string_view name) { return prefix() / "lib/ferry" / name; }

}  // namespace ferry
