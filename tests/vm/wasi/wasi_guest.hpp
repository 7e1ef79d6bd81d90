// A guest that only passes calls on to WASI, so that a test can make any call with any arguments.
#pragma once

#include <cstring>

#include "ferry/embed.hpp"
#include "vm/wasi/abi.hpp"

namespace ferry::test {

/// WASI's error numbers, as its specification lists them.
enum WasiError : uint32_t {
  success = 0,
  again = 6,
  bad_descriptor = 8,
  exists = 20,
  fault = 21,
  invalid = 28,
  is_directory = 31,
  link_loop = 32,
  name_too_long = 37,
  no_entry = 44,
  not_implemented = 52,
  not_directory = 54,
  not_empty = 55,
  not_socket = 57,
  not_permitted = 63,
  broken_pipe = 64,
  cannot_seek = 70,
  not_capable = 76,
};

class WasiGuest {
 public:
  /// Where calls put their results.
  static constexpr uint32_t out = 1024;

  explicit WasiGuest(const WasiOptions& options);

  /// A string argument stands for its address and its size.
  template <typename... Arguments>
  uint32_t operator()(std::string_view function, const Arguments&... arguments) {
    std::vector<Value> values;
    (add(values, arguments), ...);
    return call(function, values);
  }

  /// Copies bytes into the guest, and gives their address.
  uint32_t put(std::string_view bytes);
  template <typename Record>
  uint32_t put_record(const Record& record) {
    return put({reinterpret_cast<const char*>(&record), sizeof record});
  }
  /// The address of a list of one buffer.
  uint32_t buffer(uint32_t address, uint32_t size) {
    return put_record(wasi::Buffer{address, size});
  }
  uint32_t buffer(std::string_view bytes) { return buffer(put(bytes), bytes.size()); }

  template <typename Record = uint32_t>
  Record get(uint32_t address = out) const {
    Record record{};
    std::memcpy(&record, program.bytes(address, sizeof record).data(), sizeof record);
    return record;
  }

  uint32_t write(uint32_t fd, std::string_view bytes);
  /// What one fd_read gives, or "error N".
  std::string read(uint32_t fd);

  Program program;

 private:
  template <typename Argument>
  void add(std::vector<Value>& values, const Argument& argument) {
    if constexpr (std::is_convertible_v<Argument, std::string_view>) {
      values.push_back({put(argument)});
      values.push_back({std::string_view(argument).size()});
    } else {
      values.push_back({static_cast<uint64_t>(argument)});
    }
  }
  uint32_t call(std::string_view function, const std::vector<Value>& arguments);

  uint32_t free_ = 65536;
};

inline constexpr uint32_t out = WasiGuest::out;

}  // namespace ferry::test
