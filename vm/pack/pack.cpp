#include "vm/pack/pack.hpp"

#include <sys/auxv.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <array>
#include <bit>
#include <cstring>

#include "build_identity.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace ferry {
namespace {

static_assert(std::endian::native == std::endian::little, "a pack's numbers are little-endian");

constexpr std::string_view pack_magic = "FERRYPAK";
constexpr std::string_view record_magic = "\x7fREC";
constexpr uint32_t pack_version = 1;

template <typename Number>
void put_number(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_text(std::string& bytes, std::string_view text) {
  put_number(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

/// Gives zeroes and empty texts once it has run out of bytes.
struct FieldReader {
  std::string_view rest;
  bool whole = true;

  std::string_view bytes(uint64_t size) {
    whole = whole && size <= rest.size();
    const std::string_view front = rest.substr(0, whole ? static_cast<size_t>(size) : 0);
    rest.remove_prefix(front.size());
    return front;
  }
  template <typename Number>
  Number number() {
    Number value = 0;
    bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view text() { return bytes(number<uint32_t>()); }
};

uint64_t checksum_of(std::string_view bytes, uint64_t seed) {
  return XXH64(bytes.data(), bytes.size(), seed);
}

/// The bits by which a compiler chooses instructions for the processor that it runs on.
std::string processor_features() {
#if defined(__x86_64__)
  const auto leaf = [](unsigned number, unsigned part) {
    std::array<unsigned, 4> words{};
    __cpuid_count(number, part, words[0], words[1], words[2], words[3]);
    return words;
  };
  const auto basic = leaf(1, 0);
  const bool extended = leaf(0, 0)[0] >= 7;
  const auto later = extended ? leaf(7, 0) : std::array<unsigned, 4>{};
  // The system may keep programs from the wider registers.
  unsigned enabled = 0;
  if ((basic[2] & bit_OSXSAVE) != 0) asm("xgetbv" : "=a"(enabled) : "c"(0) : "edx");
  return fmt::format("{:x}.{:x}.{:x}.{:x}.{:x}.{:x}.{:x}.{:x}", basic[2], basic[3], later[1],
                     later[2], later[3], extended ? leaf(7, 1)[0] : 0, leaf(0x80000001, 0)[2],
                     enabled);
#else
  return fmt::format("{:x}.{:x}", ::getauxval(AT_HWCAP), ::getauxval(AT_HWCAP2));
#endif
}

}  // namespace

std::string_view build_identity() { return FERRY_VERSION "+" FERRY_SOURCE_HASH; }

PackHeader PackHeader::of(std::string module, const Target& target) {
  return {.build = std::string(build_identity()),
          .module = std::move(module),
          .target = target,
          .features = target.portable ? "" : processor_features()};
}

void check_fit(const PackHeader& pack, const PackHeader& wanted) {
  if (pack.module != wanted.module) {
    fail("was compiled from another module, whose SHA-256 starts with {}",
         printable(pack.module.substr(0, 12)));
  }
  if (pack.target.architecture != wanted.target.architecture) {
    fail("was compiled for {}, and this is {}", name_of(pack.target.architecture),
         name_of(wanted.target.architecture));
  }
  if (pack.abi != wanted.abi || pack.build != wanted.build) {
    fail("was compiled by Ferry {}, and this is {}", printable(pack.build), wanted.build);
  }
  if (pack.target.side != wanted.target.side) fail("was compiled for a server");
  if (!pack.target.portable && pack.features != wanted.features) {
    fail("was compiled for another kind of processor");
  }
  if (wanted.target.explicit_bounds && !pack.target.explicit_bounds) {
    fail("lacks the bounds checks that this run needs; compile it with FERRY_BOUNDS=explicit");
  }
}

PackCodec::PackCodec(PackHeader header) : header_(std::move(header)), header_bytes_(pack_magic) {
  const Target& target = header_.target;
  put_number(header_bytes_, pack_version);
  put_number(header_bytes_, header_.abi);
  put_number(header_bytes_, target.architecture);
  put_number(header_bytes_, target.side);
  put_number(header_bytes_, target.explicit_bounds);
  put_number(header_bytes_, target.portable);
  put_text(header_bytes_, header_.build);
  put_text(header_bytes_, header_.module);
  put_text(header_bytes_, header_.features);
  checksum_ = checksum_of(header_bytes_, 0);
  put_number(header_bytes_, checksum_);
}

PackCodec PackCodec::take_header(std::string_view& bytes) {
  if (bytes.empty()) fail("is empty");
  FieldReader reader{bytes};
  if (reader.bytes(pack_magic.size()) != pack_magic) fail("is not a file of `ferry compile`");
  if (const auto version = reader.number<uint32_t>(); reader.whole && version != pack_version) {
    fail("has format {}, and this Ferry reads format {}", version, pack_version);
  }
  PackHeader header;
  header.abi = reader.number<uint32_t>();
  // A number out of range does not survive the comparison below.
  header.target.architecture = static_cast<Target::Architecture>(reader.number<uint8_t>() % 3);
  header.target.side = static_cast<Target::Side>(reader.number<uint8_t>() % 2);
  header.target.explicit_bounds = reader.number<uint8_t>() != 0;
  header.target.portable = reader.number<uint8_t>() != 0;
  header.build = reader.text();
  header.module = reader.text();
  header.features = reader.text();
  PackCodec codec(std::move(header));
  if (!bytes.starts_with(codec.header_bytes_)) fail("is damaged or cut short in its header");
  bytes.remove_prefix(codec.header_bytes_.size());
  return codec;
}

std::string PackCodec::encode(const PackRecord& record) const {
  std::string bytes(record_magic);
  put_number(bytes, record.kind);
  put_number(bytes, static_cast<uint32_t>(record.functions.size()));
  for (const uint32_t function : record.functions) put_number(bytes, function);
  put_text(bytes, record.content);
  put_number(bytes, checksum_of(bytes, checksum_));
  return bytes;
}

std::optional<PackRecord> PackCodec::take(std::string_view& bytes) const {
  FieldReader reader{bytes};
  if (reader.bytes(record_magic.size()) != record_magic) return std::nullopt;
  PackRecord record;
  record.kind = static_cast<PackRecord::Kind>(reader.number<uint32_t>());
  const std::string_view functions = reader.bytes(uint64_t{reader.number<uint32_t>()} * 4);
  record.content = reader.text();
  const std::string_view covered = bytes.substr(0, bytes.size() - reader.rest.size());
  const auto checksum = reader.number<uint64_t>();
  if (!reader.whole || checksum != checksum_of(covered, checksum_)) return std::nullopt;
  record.functions.resize(functions.size() / 4);
  functions.copy(reinterpret_cast<char*>(record.functions.data()), functions.size());
  bytes = reader.rest;
  return record;
}

std::optional<PackRecord> PackCodec::find(std::string_view& bytes) const {
  for (size_t at = 0; at != std::string_view::npos; at = bytes.find(record_magic, at + 1)) {
    std::string_view rest = bytes.substr(at);
    if (std::optional<PackRecord> record = take(rest)) {
      bytes = rest;
      return record;
    }
  }
  return std::nullopt;
}

std::vector<PackRecord> read_pack(std::string_view bytes, const PackHeader& wanted) {
  const size_t size = bytes.size();
  const PackCodec codec = PackCodec::take_header(bytes);
  check_fit(codec.header(), wanted);
  std::vector<PackRecord> records;
  while (std::optional<PackRecord> record = codec.take(bytes)) records.push_back(*record);
  if (!bytes.empty()) fail("is damaged or cut short after byte {}", size - bytes.size());
  return records;
}

}  // namespace ferry
