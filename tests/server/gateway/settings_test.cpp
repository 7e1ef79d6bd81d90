#include "server/gateway/cli/settings.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Settings, AValueIsKeptWhole) {
  for (const auto& [text, value] : std::map<std::string, std::string>{
           {R"("nats://u:a#b, c@host" # why)", "nats://u:a#b, c@host"},
           {R"('say "no"')", R"(say "no")"},
           {"/srv/a#b c  # why", "/srv/a#b c"},
           {"[::1]:7433", "[::1]:7433"},
           {"a=b\u00a0", "a=b"}}) {
    EXPECT_THAT(parse_settings("name=" + text), ElementsAre(Setting{"name", {value}}));
  }
}

TEST(Settings, ListsAndRepeatsGiveSeveralValues) {
  EXPECT_THAT(parse_settings("name = [a, 'b]'] # two\nlog = off\nname = c"),
              ElementsAre(Setting{"name", {"a", "b]", "c"}}, Setting{"log", {"off"}}));
}

TEST(Settings, LinesEndAsAnySystemEndsThem) {
  for (const char* end : {"\n", "\r\n", "\r", "\n \n\n"}) {
    EXPECT_THAT(parse_settings(fmt::format("\xEF\xBB\xBF# note{0}max_calls = 1{0}\tb = 2{0}", end)),
                ElementsAre(Setting{"max-calls", {"1"}}, Setting{"b", {"2"}}));
  }
}

TEST(Settings, ALongLineAndAColonAreRead) {
  const std::string value(100'000, 'x');
  EXPECT_THAT(parse_settings("\u00a0# note\nname: " + value),
              ElementsAre(Setting{"name", {value}}));
}

TEST(Settings, AMistakeIsNamedWithItsLineAndWithoutTheValue) {
  for (const auto& [line, cause] :
       std::map<std::string, std::string>{{"a = \"secret", "quote is not closed"},
                                          {"a = “secret”", "straight quotes"},
                                          {"a = 'secret' more", "only a # comment"},
                                          {"a = [secret", "list is not closed"},
                                          {"a = # secret", "no value"},
                                          {"a = ''", "no value"},
                                          {"a secret", "NAME = VALUE"}}) {
    const auto parse = [text = "b = 1\r\n" + line] { parse_settings(text); };
    EXPECT_THAT(parse, testing::ThrowsMessage<Error>(testing::AllOf(
                           HasSubstr("line 2"), HasSubstr(cause), Not(HasSubstr("secret")))));
  }
}

}  // namespace
}  // namespace ferry
