// Makes, lists, copies and removes files with std::filesystem, in the working folder.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>

namespace fs = std::filesystem;

int main() {
  std::printf("%d\n", fs::exists("absent"));
  fs::create_directories("tree/deep");
  std::ofstream("tree/deep/a.txt") << "hello";
  fs::copy_file("tree/deep/a.txt", "tree/b.txt");
  fs::rename("tree/b.txt", "tree/c.txt");
  fs::resize_file("tree/c.txt", 2);
  fs::create_symlink("c.txt", "tree/link");
  fs::permissions("tree/c.txt", fs::perms::owner_read | fs::perms::owner_write);
  const std::set<fs::path> found(fs::recursive_directory_iterator("tree"), {});
  for (const fs::path& path : found) {
    std::printf("%s %d\n", path.c_str(), fs::is_directory(path) ? -1 : int(fs::file_size(path)));
  }
  std::printf("%o %d %s\n", unsigned(fs::status("tree/link").permissions()),
              fs::equivalent("tree/link", "tree/c.txt"),
              fs::canonical("tree/deep/../link").filename().c_str());
  try {
    fs::copy_file("absent", "tree/d.txt");
  } catch (const fs::filesystem_error& error) {
    std::printf("%d\n", error.code() == std::errc::no_such_file_or_directory);
  }
  std::printf("%d\n", int(fs::remove_all("tree")));
}
