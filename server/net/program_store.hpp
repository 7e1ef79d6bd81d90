// The modules that devices have sent, by their SHA-256. It is a cache: a device sends its module
// again if it is gone.
#pragma once

#include <list>

#include "server/net/program.hpp"

namespace ferry {

/// Thread-safe. A digest must be 64 lower-case hexadecimal digits.
class ProgramStore {
 public:
  static constexpr size_t max_loaded = 64;
  static constexpr uint64_t max_loaded_bytes = 512 << 20;

  /// Creates the folder.
  ProgramStore(std::filesystem::path folder, uint64_t max_disk_bytes);

  /// Quick. Null if the module is not in memory.
  std::shared_ptr<ServedProgram> loaded(const std::string& digest);
  /// Null if the module is not on disk, or is damaged there.
  std::shared_ptr<ServedProgram> load(const std::string& digest);
  /// Throws Error unless the bytes have this digest and are a module that a server can run. A
  /// full disk is no failure: the module is then only in memory.
  std::shared_ptr<ServedProgram> add(const std::string& digest, std::vector<uint8_t> bytes);

 private:
  std::filesystem::path path_of(const std::string& digest) const {
    return folder_ / (digest + ".wasm");
  }
  std::shared_ptr<ServedProgram> keep(std::shared_ptr<ServedProgram> program);
  void trim_disk() const;

  std::filesystem::path folder_;
  uint64_t max_disk_bytes_;
  std::mutex mutex_;
  std::list<std::shared_ptr<ServedProgram>> programs_;  ///< The one used last comes first.
};

}  // namespace ferry
