// The numbers and records of WASI preview 1, laid out as they are in guest memory.
#pragma once

#include <bit>
#include <cstdint>

namespace ferry::wasi {

static_assert(std::endian::native == std::endian::little, "records are copied as they are");

/// A guest pointer.
using Address = uint32_t;
using Rights = uint64_t;

/// fd_advise on this descriptor is a request: it calls a function of ferry.posix.v1 without
/// importing it, so that the module still loads on other runtimes. The offset is a Buffer with the
/// function's name, and the length is a Buffer with its arguments, of 64 bits each. An empty name
/// does nothing.
inline constexpr uint32_t request_descriptor = 0x7fe44e01;

/// After its first request a guest may pass this for a folder, with a whole path. It is AT_FDCWD.
inline constexpr uint32_t working_folder_descriptor = static_cast<uint32_t>(-2);

namespace rights {
inline constexpr Rights datasync = 1 << 0;
inline constexpr Rights read = 1 << 1;
inline constexpr Rights seek = 1 << 2;
inline constexpr Rights set_flags = 1 << 3;
inline constexpr Rights sync = 1 << 4;
inline constexpr Rights tell = 1 << 5;
inline constexpr Rights write = 1 << 6;
inline constexpr Rights advise = 1 << 7;
inline constexpr Rights allocate = 1 << 8;
inline constexpr Rights create_directory = 1 << 9;
inline constexpr Rights create_file = 1 << 10;
inline constexpr Rights link_source = 1 << 11;
inline constexpr Rights link_target = 1 << 12;
inline constexpr Rights open = 1 << 13;
inline constexpr Rights read_directory = 1 << 14;
inline constexpr Rights read_link = 1 << 15;
inline constexpr Rights rename_source = 1 << 16;
inline constexpr Rights rename_target = 1 << 17;
inline constexpr Rights path_status = 1 << 18;
inline constexpr Rights path_set_size = 1 << 19;
inline constexpr Rights path_set_times = 1 << 20;
inline constexpr Rights status = 1 << 21;
inline constexpr Rights set_size = 1 << 22;
inline constexpr Rights set_times = 1 << 23;
inline constexpr Rights symlink = 1 << 24;
inline constexpr Rights remove_directory = 1 << 25;
inline constexpr Rights unlink_file = 1 << 26;
inline constexpr Rights poll = 1 << 27;
inline constexpr Rights shutdown = 1 << 28;
inline constexpr Rights accept = 1 << 29;
inline constexpr Rights all = (1 << 30) - 1;
}  // namespace rights

namespace fd_flags {
inline constexpr uint16_t append = 1;
inline constexpr uint16_t data_sync = 2;
inline constexpr uint16_t nonblocking = 4;
inline constexpr uint16_t read_sync = 8;
inline constexpr uint16_t sync = 16;
inline constexpr uint16_t all = 31;
}  // namespace fd_flags

enum class FileType : uint8_t {
  unknown,  ///< Also a pipe.
  block_device,
  character_device,
  directory,
  regular_file,
  datagram_socket,
  stream_socket,
  symbolic_link,
};

// Padding is spelled out in the records that the host writes, so that no host byte leaks.

struct Buffer {
  Address address;
  uint32_t size;
};

struct DescriptorStatus {
  FileType type;
  uint8_t padding = 0;
  uint16_t flags;
  uint32_t more_padding = 0;
  Rights rights;
  Rights inherited_rights;
};

struct FileStatus {
  uint64_t device;
  uint64_t inode;
  FileType type;
  uint8_t padding[7] = {};
  uint64_t links;
  uint64_t size;
  uint64_t accessed;
  uint64_t modified;
  uint64_t changed;
};

struct DirectoryEntry {
  uint64_t next_cookie;
  uint64_t inode;
  uint32_t name_size;
  FileType type;
  uint8_t padding[3] = {};
};

struct PreopenStatus {
  uint32_t kind = 0;  ///< A folder is the only kind.
  uint32_t name_size;
};

enum class EventType : uint8_t { clock, readable, writable };

struct Subscription {
  uint64_t user_data;
  EventType type;
  alignas(8) uint32_t clock_or_fd;
  uint64_t timeout;
  uint64_t precision;
  uint16_t clock_flags;
};

struct Event {
  uint64_t user_data;
  uint16_t error = 0;
  EventType type;
  uint8_t padding[5] = {};
  uint64_t bytes = 0;
  uint64_t flags = 0;
};

static_assert(sizeof(DescriptorStatus) == 24 && sizeof(FileStatus) == 64);
static_assert(sizeof(DirectoryEntry) == 24 && sizeof(Subscription) == 48 && sizeof(Event) == 32);

}  // namespace ferry::wasi
