// The guest's tree of paths: the folders and files that were shared, and its working folder.
#pragma once

#include <string>
#include <vector>

#include "vm/include/ferry/options.hpp"
#include "vm/wasi/confinement.hpp"
#include "vm/wasi/file_table.hpp"
#include "vm/wasi/hints.hpp"

namespace ferry::wasi {

class Shares {
 public:
  /// Opens them, gives the folders descriptors in `files`, and reports those that hide one another.
  /// Throws Error.
  void open(const WasiOptions& options, FileTable& files, Hints& hints);

  const std::vector<Share>& all() const { return shares_; }

  /// Names the flag that would let the guest have `path`, if the host has such a file or the guest
  /// is creating one. The walk began at `start` and left the shares for `reached`.
  void suggest_flag(Hints& hints, const Folder& start, const std::string& path,
                    const std::string& reached, bool writes, bool creates) const;
  /// Names the flag that would let the guest change what lies at `guest_path`.
  void suggest_writing(Hints& hints, const std::string& guest_path) const;
  /// Reports what a guest that looks paths up for itself will not find.
  void report_to_plain_guest(Hints& hints) const;

  FolderPointer working_folder;

 private:
  /// The innermost one that holds `guest_path`, or null.
  const Share* share_of(const std::string& guest_path) const;
  void add(const std::string& host_path, const std::string& guest_path, bool read_only,
           bool is_device);
  void report_overlaps(Hints& hints) const;

  std::vector<Share> shares_;
  std::string first_working_folder_;  ///< As Folder::path.
  std::vector<std::string> preopen_names_;
};

}  // namespace ferry::wasi
