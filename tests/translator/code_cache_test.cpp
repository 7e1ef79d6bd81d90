// What the cache compiles, keeps and refuses, and what may appear in generated source.
#include <gmock/gmock.h>

#include "tests/support/tools.hpp"
#include "tests/translator/native_instance.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

UnitSource returning(int number, std::string_view rest = "", uint32_t function = 0) {
  const auto text = fmt::format("(module (func (result i32) (i32.const {})) {})", number, rest);
  return sources_for(*load_module(assemble(text)), std::span(&function, 1)).at(0);
}

/// A compiler that knows its version, and otherwise runs `commands`.
std::string mock_compiler(std::string_view commands) {
  const std::filesystem::path script = scratch_file(
      "cc", fmt::format("#!/bin/sh\n[ \"$1\" = --version ] && exec echo mock 1\n{}\n", commands));
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  return script;
}

TEST(CodeCache, FindsCodeAgainWhateverElseTheModuleHolds) {
  const std::filesystem::path folder = scratch_path("code");
  const std::string unit = CodeCache(folder).compile(returning(1));
  EXPECT_EQ(CodeCache(folder).compile(returning(1, "(func (param f32))")), unit);
  EXPECT_NE(CodeCache(folder).compile(returning(2)), unit);
  EXPECT_NE(CodeCache(folder).compile({returning(1).text, Effort::none}), unit);
  EXPECT_NE(CodeCache(folder, {"gcc"}).compile(returning(1)), unit);
}

TEST(CodeCache, RemovesWhatWasUsedLongestAgo) {
  const CodeCache probe(scratch_path("code"));
  const uint64_t size = std::filesystem::file_size(probe.folder() / probe.compile(returning(1)));
  const CodeCache cache(scratch_path("code"), {}, std::max<uint64_t>(size, 4096) * 3 / 2);
  std::map<int, std::string> units;
  for (const int number : {1, 2, 1, 3}) units[number] = cache.compile(returning(number));
  EXPECT_TRUE(cache.has(units[1]));
  EXPECT_FALSE(cache.has(units[2]));
  EXPECT_TRUE(cache.has(units[3]));
}

TEST(CodeCache, SaysWhyThereIsNoCodeAndLeavesNothingBehind) {
  const std::filesystem::path folder = scratch_path("code");
  const auto refusal = [&](const CompilerOptions& options, uint32_t function = 0) {
    return [=] { CodeCache(folder, options).compile(returning(1, "", function)); };
  };
  EXPECT_THAT(refusal({"no-such-cc"}), ThrowsMessage<Error>(HasSubstr("no-such-cc")));
  EXPECT_THAT(refusal({"false"}), ThrowsMessage<Error>(HasSubstr("--cc")));
  EXPECT_THAT(refusal({}, 7), ThrowsMessage<Error>(HasSubstr("no function 7")));
  EXPECT_THAT(refusal({.memory_limit = 16 << 20}),
              ThrowsMessage<CompilerFailure>(HasSubstr("16 MiB")));
  EXPECT_THAT(refusal({mock_compiler("sleep 60"), std::chrono::seconds(1)}),
              ThrowsMessage<CompilerFailure>(HasSubstr("more than 1 s")));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST(CDialect, HoldsNoTextOfTheModuleAndNoCodeOutOfReach) {
  const auto module = load_module(assemble(R"((module
    (import "secret_module" "secret_import" (func $secret_callee))
    (memory 1) (data (i32.const 0) "secret_data")
    (global $secret_global (mut i32) (i32.const 0))
    (table funcref (elem $same_type $other_type))
    (func $secret_name (export "secret_export") (param $secret_local i32)
      (call $secret_callee) (call_indirect (global.get $secret_global)))
    (func $same_type (global.set 0 (i32.const 11111)))
    (func $other_type (param f32) (global.set 0 (i32.const 22222)))
    (func $not_in_a_table (global.set 0 (i32.const 33333)))))"));
  const std::string source = sources_for(*module, std::vector<uint32_t>{1}).at(0).text;
  EXPECT_THAT(source, Not(HasSubstr("secret")));
  EXPECT_THAT(source, HasSubstr("11111"));
  EXPECT_THAT(source, Not(HasSubstr("22222")));
  EXPECT_THAT(source, Not(HasSubstr("33333")));
}

}  // namespace
}  // namespace ferry::test
