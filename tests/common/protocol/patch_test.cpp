// Patches, page sets, and the forms in which they travel.
#include "common/protocol/patch.hpp"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <random>

#include "common/protocol/address.hpp"
#include "common/protocol/wire.hpp"

namespace ferry {
namespace {

using Bytes = std::vector<uint8_t>;
using testing::ElementsAre;

std::string difference(const Bytes& now, const Bytes& before) {
  PatchWriter patch;
  patch.changes({0, now.size()}, now.data(), before.data());
  return patch.take();
}

Bytes patched(Bytes bytes, const std::string& patch) {
  PatchReader reader(patch, bytes.size());
  for (PatchRecord record; reader.next(record);) record.write(&bytes[record.where.from]);
  return bytes;
}

TEST(Patch, CarriesOnlyWhatChanged) {
  const Bytes before(4096, 7);
  Bytes now = before;
  EXPECT_EQ(difference(now, before), "");
  now[1001] = 9;
  EXPECT_EQ(difference(now, before), "\xe9\x07\x02\x09");
  EXPECT_EQ(difference(Bytes(4096), before).size(), 3);
}

TEST(Patch, RestoresAnyChangeAndSkipsLongUnchangedRuns) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    Bytes before(1 + random() % 300);
    for (uint8_t& byte : before) byte = random() % 3;
    Bytes now = before;
    for (int edits = random() % 6; edits > 0; --edits) {
      const size_t at = random() % now.size();
      std::fill_n(&now[at], std::min<size_t>(random() % 30, now.size() - at), random() % 3);
    }
    const std::string patch = difference(now, before);
    ASSERT_EQ(patched(before, patch), now);

    PatchReader reader(patch, now.size());
    for (PatchRecord record; reader.next(record);) {
      ASSERT_NE(now[record.where.from], before[record.where.from]);
      ASSERT_NE(now[record.where.to - 1], before[record.where.to - 1]);
      uint32_t unchanged = 0;
      for (uint64_t at = record.where.from; at < record.where.to; ++at) {
        unchanged = now[at] == before[at] ? unchanged + 1 : 0;
        ASSERT_LT(unchanged, PatchWriter::max_unchanged_run);
      }
    }
  }
}

TEST(Patch, RefusesRecordsThatDoNotFit) {
  for (const char* patch :
       {"\x09\x05", "\x01\x04x", "\x01", "\x80", "\xff\xff\xff\xff\xff\x01\x03"}) {
    EXPECT_THROW(patched(Bytes(10), patch), Error);
  }
}

TEST(PageSet, HoldsSpansAcrossWords) {
  PageSet set;
  set.insert(PageSpan{60, 200});
  set.erase(128);
  EXPECT_EQ(set.count(), 139);
  EXPECT_EQ(set.next(128), 129);
  EXPECT_EQ(set.next(200), PageSet::none);
  PageSet other;
  other.insert(PageSpan{62, 1000});
  set -= other;
  EXPECT_THAT(set.members(), ElementsAre(60, 61));
}

TEST(Wire, PagesTravelAsRuns) {
  wire::Runs runs;
  wire::put_pages(std::vector<uint32_t>{3, 4, 5, 9}, runs);
  EXPECT_THAT(runs, ElementsAre(3, 3, 3, 1));
  EXPECT_THAT(wire::get_pages(runs, 10), ElementsAre(PageSpan{3, 6}, PageSpan{9, 10}));
  EXPECT_THROW(wire::get_pages(runs, 9), Error);
}

TEST(Wire, ValuesKeepEveryBit) {
  const std::vector types{ValueType::v128, ValueType::i32, ValueType::f64};
  const std::vector values{Value{1, UINT64_MAX}, Value::of(-1), Value{0x7ff0'0000'0000'0001, 0}};
  wire::Numbers numbers;
  wire::put_values(values, types, numbers);
  EXPECT_EQ(wire::get_values(numbers, types), values);
}

TEST(Wire, CompressesOnlyWhatShrinks) {
  std::mt19937 random(1);
  std::string noise(5000, 0);
  for (char& byte : noise) byte = static_cast<char>(random());
  for (const auto& [text, shrinks] : {std::pair(noise, false), {std::string(5000, 'a'), true}}) {
    wire::Blob blob;
    wire::pack(text, true, blob);
    EXPECT_EQ(blob.data().size() < text.size(), shrinks);
    EXPECT_EQ(wire::unpack(blob), text);
  }
}

TEST(Address, ReadsHostsAndPorts) {
  for (const char* text : {"localhost:7433", "127.0.0.1:0", "[::1]:65535"}) {
    EXPECT_EQ(Address::parse(text).text(), text);
  }
  for (const char* text : {"", "host", ":1", "host:", "host:65536", "::1:7", "tcp://a:1", "a:1x"}) {
    EXPECT_THROW(Address::parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace ferry
