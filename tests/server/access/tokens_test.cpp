#include "server/access/tokens.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace ferry {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Tokens : public testing::Test {
 protected:
  TemporaryFolder folder_;
  TokenStore store_{folder_.path()};
};

TEST_F(Tokens, OnlyTheExactTextIsAToken) {
  const std::string text = store_.add({.name = "pi-4_b", .quotas = {.calls = 3}});
  EXPECT_EQ(store_.find(text).value().quotas.calls, 3);
  EXPECT_TRUE(store_.find(text + "\r\n"));
  for (size_t i = 0; i < text.size(); ++i) {
    std::string wrong = text;
    wrong[i] ^= 1;
    EXPECT_FALSE(store_.find(wrong)) << wrong;
    EXPECT_FALSE(store_.find(text.substr(0, i)));
  }
  EXPECT_FALSE(store_.find(store_.named("pi-4_b").value().sha256));
}

TEST_F(Tokens, ANameIsNeverAPath) {
  for (const std::string& name :
       std::vector<std::string>{"", "..", "a/b", "a.b", "-a", "a b", "é", std::string(65, 'a')}) {
    EXPECT_THAT([&] { store_.add({name}); }, ThrowsMessage<Error>(HasSubstr("cannot name")));
    EXPECT_THROW(store_.revoke(name), Error);
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

TEST_F(Tokens, AnEditedFileIsReadOrItsFaultIsNamed) {
  const std::string text = store_.add({"pi"});
  const std::string original = read_text(folder_ / "pi.json");
  const auto with = [&](const std::string& before, const std::string& after) {
    write_file(folder_ / "pi.json",
               "\xEF\xBB\xBF" +
                   std::string(original).replace(original.find(before), before.size(), after));
    return [&] { return store_.find(text).value(); };
  };
  EXPECT_EQ(with("{}", "{\r\n\"programs\": 7}")().quotas.programs, 7);
  EXPECT_THAT(with("{}", R"({"calls": -1})"), ThrowsMessage<Error>(HasSubstr("from 1 to 4096")));
  EXPECT_THAT(with("{}", R"({"cals": 1})"), ThrowsMessage<Error>(HasSubstr("no quota named cals")));
  EXPECT_THAT(with("\"version\": 1", "\"version\": 2"), ThrowsMessage<Error>(HasSubstr("version")));
  EXPECT_THAT(with("{}", ""), ThrowsMessage<Error>(HasSubstr("pi.json")));
  store_.revoke("pi");
  EXPECT_FALSE(store_.find(text));
}

}  // namespace
}  // namespace ferry
