// The files, folders and sockets that a guest has open.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "common/base/descriptor.hpp"
#include "vm/wasi/abi.hpp"

namespace ferry::wasi {

FileType file_type(mode_t mode);

/// The files that take requests of their own through ioctl.
enum class DeviceKind : uint8_t { other, terminal, i2c, spi, gpio };

struct SocketState;

/// An open file description, which all the duplicates of a descriptor share.
struct OpenFile {
  /// Keeps those of the `wanted` rights that suit the file's type.
  explicit OpenFile(Descriptor owned, Rights wanted = rights::all);

  bool is_socket() const {
    return type == FileType::stream_socket || type == FileType::datagram_socket;
  }
  /// Whether a read or write may have to wait for another party.
  bool is_stream() const {
    return is_socket() || type == FileType::unknown || type == FileType::character_device;
  }
  bool is_bus() const { return device == DeviceKind::i2c || device == DeviceKind::spi; }

  Descriptor descriptor;
  FileType type = FileType::unknown;
  DeviceKind device = DeviceKind::other;
  bool is_standard_stream = false;
  std::shared_ptr<SocketState> socket;  ///< See socket_state.
  Rights rights = 0;
  Rights inherited_rights = 0;
  /// As the guest sees them. Waiting is done by polling, whatever the host's O_NONBLOCK says.
  uint16_t flags = 0;
  /// Whether to try a write that fails when it would wait.
  bool writes_at_once = false;
  /// Whether it was opened as one of WasiOptions::devices.
  bool is_shared_device = false;
  /// Set for a folder that was given to the guest.
  std::string preopen_name;
  /// The folder's entries in the guest's format, as of the last read from its start.
  std::vector<std::string> listing;
};

/// Throws Failure. A file stays open while a call that waits on it holds its pointer.
class FileTable {
 public:
  static constexpr size_t max_open_files = 4096;

  /// `fd` must be open and have the `needed` rights.
  std::shared_ptr<OpenFile> get(uint32_t fd, Rights needed = 0) const;
  /// Gives the file the lowest free number from `first` on.
  uint32_t add(OpenFile file, uint32_t first = 0);
  /// As `add`, for one more number of a file that is open already.
  uint32_t add(std::shared_ptr<OpenFile> file, uint32_t first = 0);
  void close(uint32_t fd);
  /// Closes `to`, and gives its number to `from`.
  void renumber(uint32_t from, uint32_t to);

 private:
  std::vector<std::shared_ptr<OpenFile>> files_;
};

}  // namespace ferry::wasi
