// What a guest gets of the outside world. It gets nothing else.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace ferry {

struct SharedFolder {
  std::string host_path;
  std::string guest_path;
};

/// The descriptors stay the caller's: the guest gets duplicates.
struct WasiOptions {
  /// The program's name comes first.
  std::vector<std::string> arguments;
  /// "NAME=VALUE" entries.
  std::vector<std::string> environment;
  /// The guest reaches what lies beneath these, as its descriptors 3, 4 and so on.
  std::vector<SharedFolder> folders;
  /// Connected or listening sockets. They follow the folders, and the guest's FERRY_SOCKETS lists
  /// their numbers, separated by commas.
  std::vector<int> sockets;
  /// Input, output and errors. With -1 the guest lacks that one.
  std::array<int, 3> standard_streams = {0, 1, 2};
};

}  // namespace ferry
