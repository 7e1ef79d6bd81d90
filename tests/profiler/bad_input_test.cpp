// Profiles that are damaged, and modules that no compiler would write.
#include <gmock/gmock.h>

#include <random>

#include "profiler/output/table.hpp"
#include "profiler/profiler.hpp"
#include "profiler/program/source_name.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

std::shared_ptr<const Module> small_module() {
  return load_module(assemble(R"((module
    (import "env" "tick" (func $tick))
    (memory 1)
    (func $clear (param $at i32) (param $n i32)
      (loop
        (i32.store (local.get $at) (i32.const 0))
        (local.set $at (i32.add (local.get $at) (i32.const 4)))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (func $holds (param externref))
    (func $waits (call $tick))))"));
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

std::string with_function(std::string_view fields) {
  return fmt::format(R"({{"version":1,"functions":[{{{}}}]}})", fields);
}

TEST(BadProfile, IsRefusedWithItsFault) {
  const auto module = small_module();
  const std::pair<std::string, const char*> cases[] = {
      {"", "not valid JSON"},
      {"[]", "expected a JSON object"},
      {repeated("[", 100000) + repeated("]", 100000), "expected a JSON object"},
      {std::string(profile_limits::json_bytes + 1, ' '), "the limit is 16777216"},
      {R"({"version":2})", "version 2, and this Ferry reads version 1"},
      {R"({"version":1,"functions":[{"index":2},{"index":1}]})", "by ascending index"},
      {with_function(R"("index":0)"), "a function that the module defines"},
      {with_function(R"("index":-1)"), "`index` needs a whole number"},
      {with_function(R"("index":2,"offloadable":true)"), "passes references"},
      {with_function(R"("index":1,"class":"local")"), "unknown class `local`"},
      {with_function(R"("index":1,"cost":["+",1])"), "`+` takes 2 operands"},
      {with_function(R"("index":1,"cost":["power",1,2])"), "unknown operation `power`"},
      {with_function(R"("index":1,"cost":)" + repeated(R"(["load8",)", 9999) + "0" +
                     repeated("]", 9999)),
       "more than 512 steps"},
      {with_function(R"("index":1,"context":{"heap":[{}]})"), "`access` must be"},
      {with_function(R"("index":1,"context":{"heap":[0)" + repeated(",0", 64) + "]}"),
       "the limit is 64"}};
  for (const auto& [json, fault] : cases) {
    const std::string& text = json;
    EXPECT_THAT([&] { parse_profile(text, module.get()); },
                testing::ThrowsMessage<Error>(HasSubstr(fault)));
  }
}

TEST(BadProfile, NamesCannotSteerATerminal) {
  const auto module = small_module();
  const Profile profile =
      parse_profile(with_function(R"("index":1,"name":"a\u001b[2J\nb{}")"), module.get());
  const std::string table = to_table(profile, *module, true);
  EXPECT_THAT(table, HasSubstr("b{}"));
  EXPECT_EQ(table.find('\x1b'), table.npos);
  EXPECT_EQ(table.find("\nb"), table.npos);
}

TEST(BadProfile, WhateverIsAcceptedGivesRangesInsideTheMemory) {
  const auto module = small_module();
  const std::string json = to_json(profile_module(*module), *module);
  EXPECT_EQ(to_json(parse_profile(json, module.get()), *module), json);

  std::mt19937 random(1);
  const std::vector<uint8_t> memory(1000);
  int ranges = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = json;
    damaged[random() % damaged.size()] = "0123456789-e\"[],"[random() % 16];
    Profile profile;
    try {
      profile = parse_profile(damaged, module.get());
    } catch (const Error&) {
      continue;
    }
    const Value arguments[] = {Value::of(uint32_t(random() % 1100)), Value::of(uint32_t(random()))};
    for (const FunctionProfile& function : profile.functions) {
      EXPECT_GE(foreseen_cost(function, arguments, memory), 1);
      for (const Range& range : resolve_ranges(function, arguments, memory, 0)) {
        EXPECT_LE(range.end(), memory.size()) << damaged;
        ++ranges;
      }
    }
  }
  EXPECT_GT(ranges, 50);
}

TEST(OddModule, WithNothingInItHasAnEmptyProfile) {
  const auto module = load_module(assemble("(module)"));
  EXPECT_EQ(to_json(profile_module(*module), *module), R"({"version":1,"functions":[]})");
  EXPECT_THAT(to_table({}, *module, false), HasSubstr("No function is a candidate"));
}

TEST(OddModule, AVeryLongChainOfCallsIsShortened) {
  constexpr int length = 20000;
  std::string text = R"((module (import "env" "tick" (func)))";
  for (int callee = 0; callee < length; ++callee) text += fmt::format("(func (call {}))", callee);
  const auto module = load_module(assemble(text + ")"));
  const Profile profile = profile_module(*module);
  EXPECT_THAT(profile.functions[30].reason, testing::EndsWith("func[19] -> ... -> tick"));
  EXPECT_THAT(profile.functions.back().reason, testing::EndsWith("func[19988] -> ..."));
}

TEST(OddModule, CallsThatDoubleAtEachLevelAreGivenUpAndNotComplete) {
  std::string text =
      "(module (memory 1) (func (param i32) (i32.store (local.get 0) (i32.const 1)))";
  for (int callee = 0; callee < 60; ++callee) {
    text +=
        fmt::format("(func (param i32) (call {0} (local.get 0)) (call {0} (local.get 0)))", callee);
  }
  const auto module = load_module(assemble(text + ")"));
  const Profile profile = profile_module(*module);
  EXPECT_TRUE(profile.functions[2].complete);
  EXPECT_FALSE(profile.functions.back().complete || profile.functions.back().cost_known);
  EXPECT_FALSE(proven_footprint(*module, 60, std::nullopt));
}

TEST(OddModule, DeepLoopsGiveAProfileThatCanBeReadBack) {
  const auto module = load_module(assemble("(module (func (param i32)" + repeated("(loop ", 500) +
                                           repeated("(br_if 0 (local.get 0)))", 500) + "))"));
  const Profile profile = parse_profile(to_json(profile_module(*module), *module), module.get());
  EXPECT_TRUE(profile.functions.at(0).candidate);
  EXPECT_FALSE(profile.functions.at(0).cost_known);
}

TEST(SourceNames, AreTidied) {
  using profiler::source_name;
  EXPECT_EQ(source_name("int ns::sum<int>(int const*) const"), "ns::sum<int>");
  EXPECT_EQ(source_name("std::__2::vector<int, std::__2::allocator<int>>::clear[abi:ne1]()"),
            "std::vector::clear");
  EXPECT_EQ(source_name("_ZN3app5solve17h0123456789abcdefE"), "app::solve");
  EXPECT_EQ(source_name("_ZN99999999999999999999999xE"), "_ZN99999999999999999999999xE");
  EXPECT_EQ(source_name(std::string(100000, '<')), std::string(400, '<') + "...");
}

}  // namespace
}  // namespace ferry::test
