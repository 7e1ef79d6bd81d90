// A pack holds the native code of one module: in the device's cache, from `ferry compile -o`, and
// from a server. It is a header and then records, so it can grow; docs/protocol.md has the layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "vm/native/native_abi.h"
#include "vm/native/target.hpp"

namespace ferry {

/// Ferry's version, and a hash of the sources that decide what a unit means. It is the same on
/// every architecture.
std::string_view build_identity();

/// What a pack's units were made from, and for.
struct PackHeader {
  /// For this build and, unless `target` is portable, for this processor. `module` is a SHA-256.
  static PackHeader of(std::string module, const Target& target);

  uint32_t abi = FERRY_NATIVE_ABI;
  std::string build;
  std::string module;
  Target target;
  std::string features;  ///< Of the processor. Empty for portable code.

  bool operator==(const PackHeader&) const = default;
};

/// Throws Error unless the units of `pack` can stand in for those of `wanted`. The message follows
/// the pack's name: "was compiled for arm64, and this is amd64".
void check_fit(const PackHeader& pack, const PackHeader& wanted);

struct PackRecord {
  enum class Kind : uint32_t {
    unit,     ///< The content is a unit that defines the functions.
    refusal,  ///< The functions cannot be compiled, and the content says why.
    heat,     ///< The functions lack code and have run; see vm/supply/heat.hpp.
  };
  Kind kind = Kind::unit;
  std::vector<uint32_t> functions;
  std::string_view content;
};

/// Writes and reads the parts of packs that have one header. A pack is `header_bytes()`, and then
/// what `encode` gives for each record.
class PackCodec {
 public:
  explicit PackCodec(PackHeader header);
  /// Takes a header off the front of `bytes`. Throws Error, whose message follows the pack's name.
  static PackCodec take_header(std::string_view& bytes);

  const PackHeader& header() const { return header_; }
  const std::string& header_bytes() const { return header_bytes_; }
  /// Of the header. Each record's checksum covers it, so a record is valid in no other pack.
  uint64_t checksum() const { return checksum_; }

  std::string encode(const PackRecord& record) const;
  /// Takes a record off the front of `bytes`, to which its content points. Gives nothing, and takes
  /// nothing, if the record is damaged or not yet whole.
  std::optional<PackRecord> take(std::string_view& bytes) const;
  /// As `take`, but passes over damage that an intact record follows.
  std::optional<PackRecord> find(std::string_view& bytes) const;

 private:
  PackHeader header_;
  std::string header_bytes_;
  uint64_t checksum_;
};

/// The records of a pack that must be whole and must fit `wanted`. They point into `bytes`. Throws
/// Error, whose message follows the pack's name.
std::vector<PackRecord> read_pack(std::string_view bytes, const PackHeader& wanted);

}  // namespace ferry
