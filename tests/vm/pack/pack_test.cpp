// The format of packs, whole and damaged.
#include "vm/pack/pack.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "common/base/sha256.hpp"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const PackCodec sample_codec(PackHeader::of(sha256("module"), {}));
const std::string first_record = sample_codec.encode({PackRecord::Kind::unit, {3, 1}, "code"});
const std::string second_record = sample_codec.encode({PackRecord::Kind::refusal, {7}, "why"});
const std::string sample_pack = sample_codec.header_bytes() + first_record + second_record;

TEST(Pack, GivesBackItsRecords) {
  const std::vector<PackRecord> records = read_pack(sample_pack, sample_codec.header());
  ASSERT_EQ(records.size(), 2);
  EXPECT_THAT(records[0].functions, ElementsAre(3, 1));
  EXPECT_EQ(records[0].content, "code");
  EXPECT_EQ(records[1].kind, PackRecord::Kind::refusal);
}

TEST(Pack, NoticesEveryFlippedBitAndEveryCut) {
  const size_t header = sample_codec.header_bytes().size();
  for (size_t i = 0; i < sample_pack.size(); ++i) {
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = sample_pack;
      flipped[i] = static_cast<char>(flipped[i] ^ (1 << bit));
      EXPECT_THROW(read_pack(flipped, sample_codec.header()), Error) << i;
    }
    if (i == header || i == header + first_record.size()) continue;
    EXPECT_THROW(read_pack(sample_pack.substr(0, i), sample_codec.header()), Error) << i;
  }
}

TEST(Pack, FindsTheRecordsAfterATornOne) {
  const std::string torn = first_record.substr(0, first_record.size() - 5);
  const std::string all = torn + second_record + torn;
  std::string_view bytes = all;
  EXPECT_FALSE(sample_codec.take(bytes));
  EXPECT_EQ(sample_codec.find(bytes).value_or(PackRecord{}).content, "why");
  EXPECT_FALSE(sample_codec.find(bytes));
  EXPECT_EQ(bytes, torn);
}

TEST(Pack, ARecordIsValidInNoOtherPack) {
  std::string_view bytes = first_record;
  EXPECT_FALSE(PackCodec(PackHeader::of(sha256("other"), {})).take(bytes));
}

TEST(Pack, SaysWhyItDoesNotFit) {
  const PackHeader here =
      PackHeader::of(sha256("module"), {Target::Architecture::amd64, Target::Side::device, true});
  const auto refuses = [&](auto change, const char* message) {
    PackHeader pack = here;
    change(pack);
    EXPECT_THAT([&] { check_fit(pack, here); }, ThrowsMessage<Error>(HasSubstr(message)));
  };
  refuses([](auto& pack) { pack.module = sha256("other"); }, "another module");
  refuses([](auto& pack) { pack.target.architecture = Target::Architecture::armhf; }, "for armhf");
  refuses([](auto& pack) { pack.build = "0.0.1"; }, "by Ferry 0.0.1");
  refuses([](auto& pack) { pack.target.side = Target::Side::server; }, "for a server");
  refuses([](auto& pack) { pack.features = "0"; }, "another kind of processor");
  refuses([](auto& pack) { pack.target.explicit_bounds = false; }, "FERRY_BOUNDS=explicit");

  Target portable = here.target;
  portable.portable = true;
  PackHeader guarded = here;
  guarded.target.explicit_bounds = false;
  EXPECT_NO_THROW(check_fit(PackHeader::of(here.module, portable), guarded));
}

}  // namespace
}  // namespace ferry
