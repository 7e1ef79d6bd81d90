// `ferry compile`, and runs that use what it has made.
#include "tests/vm/supply/device.hpp"
#include "translator/cli/unit_builder.hpp"
#include "vm/pack/pack.hpp"

namespace ferry::test {
namespace {

using Compile = Device;

TEST_F(Compile, FillsTheCacheSoThatARunStartsNothingAndWritesNothing) {
  ASSERT_EQ(ferry({"compile", module}).err, "");
  EXPECT_NE(compiler_calls(), "");
  const auto files = [&] {
    std::map<fs::path, fs::file_time_type> times;
    for (const auto& entry : fs::recursive_directory_iterator(cache)) {
      times[entry] = entry.last_write_time();
    }
    return times;
  };
  const auto before = files();
  const Run ran = run({"--explain"});
  EXPECT_EQ(ran.tier, nlohmann::json::parse(R"({"ran": "native", "functions": 4, "source": "cache",
      "native_functions": 4, "interpreted_functions": 0, "reason": ""})"));
  EXPECT_THAT(ran.err, HasSubstr("Tier: native, with code from the cache for 4 of 4 functions."));
  EXPECT_EQ(ferry({"compile", module}).status, 0);
  EXPECT_EQ(compiler_calls(), "");
  EXPECT_EQ(files(), before);
  EXPECT_TRUE(fs::is_empty(scratch));
}

TEST_F(Compile, TheCacheIsUnderXdgCacheHomeOrTheHome) {
  set("FERRY_CACHE", "");
  ferry({"compile", module});
  EXPECT_TRUE(fs::exists(home / ".cache/ferry"));
  set("XDG_CACHE_HOME", home / "xdg");
  EXPECT_EQ(run().tier["ran"], "interpreter");
  ferry({"compile", module});
  EXPECT_TRUE(fs::exists(home / "xdg/ferry"));
  EXPECT_EQ(run().tier["ran"], "native");
}

TEST_F(Compile, ExplicitBoundsHaveCodeOfTheirOwn) {
  ferry({"compile", module});
  ferry({"compile", module, "-o", home / "guarded"});
  set("FERRY_BOUNDS", "explicit");
  EXPECT_EQ(run().tier["ran"], "interpreter");
  EXPECT_THAT(run({"--native", home / "guarded"}).err, HasSubstr("FERRY_BOUNDS=explicit"));
  ferry({"compile", module});
  ferry({"compile", module, "-o", home / "explicit"});
  EXPECT_EQ(run().tier["ran"], "native");
  set("FERRY_BOUNDS", "");
  EXPECT_EQ(run({"--native", home / "explicit"}).tier["ran"], "native");
  set("FERRY_BOUNDS", "none");
  EXPECT_THAT(run().err, HasSubstr("FERRY_BOUNDS is \"none\""));
}

TEST_F(Compile, AFileNeedsNoCompilerAndMayHoldOnlySomeFunctions) {
  const fs::path file = home / "app.native";
  ASSERT_EQ(ferry({"compile", module, "-o", file}).err, "");
  EXPECT_THAT(compiler_calls(), testing::Not(HasSubstr("-march=native")));
  const Run whole = run({"--native", file});
  EXPECT_EQ(whole.tier["ran"], "native");
  EXPECT_EQ(whole.tier["source"], "file");

  const std::string bytes = read_text(file);
  std::string_view rest = bytes;
  write_file(file, PackCodec::take_header(rest).header_bytes());
  const Run none = run({"--native", file}, 100'000);
  EXPECT_EQ(none.tier["ran"], "interpreter");
  EXPECT_THAT(none.tier["reason"], HasSubstr("holds only some functions"));
  EXPECT_EQ(compiler_calls(), "");
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Compile, AFileThatDoesNotFitIsRefusedByName) {
  const fs::path file = home / "app.native";
  const auto expect_refusal = [&](const std::string& cause) {
    const Run ran = run({"--native", file});
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.err, HasSubstr(file.native() + cause));
  };
  expect_refusal(": No such file");
  ferry({"compile", scratch_file("other.wasm", as_text(assemble("(module (func))"))), "-o", file});
  expect_refusal(" was compiled from another module");
  ferry({"compile", module, "-o", file});
  fs::resize_file(file, fs::file_size(file) - 1);
  expect_refusal(" is damaged or cut short");
  write_file(file, "");
  expect_refusal(" is empty");
  write_file(file, read_text(module));
  expect_refusal(" is not a file of `ferry compile`");
}

TEST_F(Compile, MakesCodeForEveryTarget) {
  const fs::path file = home / "app.native";
  const std::string own(name_of(Target{}.architecture));
  EXPECT_EQ(ferry({"compile", module, "--target", own}).status, 2);
  for (const std::string target : {"amd64", "arm64", "armhf"}) {
    set("FERRY_CC", "");
    ASSERT_EQ(ferry({"compile", module, "--target", target, "-o", file}).err, "");
    const Run ran = run({"--native", file});
    if (target == own) {
      EXPECT_EQ(ran.tier["ran"], "native");
      continue;
    }
    EXPECT_THAT(ran.err, HasSubstr("was compiled for " + target));
    set("FERRY_CC", "gcc");
    EXPECT_EQ(ferry({"compile", module, "--target", target, "-o", home / "wrong"}).status, 1);
    EXPECT_FALSE(fs::exists(home / "wrong"));
  }
}

TEST_F(Compile, TriesAgainWithLessEffort) {
  use_compiler(
      R"(case "$*" in *-O[23]*) [ -e "$HOME/tried" ] || { : >"$HOME/tried"; kill -XCPU $$; } esac)");
  ASSERT_EQ(ferry({"compile", module}).err, "");
  EXPECT_THAT(compiler_calls(), HasSubstr("-O1"));
  EXPECT_EQ(run().tier["ran"], "native");
}

TEST_F(Compile, AFunctionThatCannotBeCompiledIsRememberedAndStaysInterpreted) {
  use_compiler(R"(cat >"$TMPDIR/unit.c"; exec <"$TMPDIR/unit.c"
if grep -qiE '123456789|75bcd15' "$TMPDIR/unit.c"; then echo out of memory >&2; exit 1; fi)");
  EXPECT_THAT(ferry({"compile", module}).err, HasSubstr("unused stays interpreted"));
  compiler_calls();
  const Finished ran =
      ferry({"run", "--tier", "native", "--explain", "--invoke", "unused", module});
  EXPECT_EQ(ran.out, "123456789\n");
  EXPECT_THAT(ran.err, testing::ContainsRegex("mixed.* 3 of 4 .*unused cannot be .*out of memory"));
  EXPECT_EQ(compiler_calls(), "");

  use_compiler("");
  EXPECT_EQ(ferry({"compile", module}).err, "");
  EXPECT_EQ(run().tier["native_functions"], 4);
}

TEST_F(Compile, ABrokenCompilerIsAnErrorAndIsNotRemembered) {
  use_compiler("echo no assembler >&2; exit 1");
  const Finished compiled = ferry({"compile", module});
  EXPECT_EQ(compiled.status, 1);
  EXPECT_THAT(compiled.err, HasSubstr("no assembler"));
  use_compiler("");
  EXPECT_EQ(run({"--tier", "native"}).tier["ran"], "native");
}

TEST_F(Compile, BadInputIsNamed) {
  EXPECT_THAT(ferry({"compile", compiler}).err, HasSubstr(compiler.native() + ": at byte 0"));
  EXPECT_THAT(ferry({"compile", module, "-o", module}).err, HasSubstr("overwrite the module"));
  EXPECT_THAT(ferry({"compile", module, "-o", home / "no/file"}).err,
              HasSubstr("no/file: No such"));
  set("FERRY_CACHE", module / "cache");
  EXPECT_THAT(ferry({"compile", module}).err, HasSubstr("the cache cannot be used"));
  EXPECT_EQ(compiler_calls(), "");
}

TEST(CompileBudget, FollowsTheFreeMemory) {
  EXPECT_EQ(CompileBudget::within(uint64_t{8} << 30, 4).jobs, 4);
  const CompileBudget small = CompileBudget::within(400 << 20, 4);
  EXPECT_EQ(small.jobs, 1);
  EXPECT_EQ(small.memory, 300 << 20);
  EXPECT_THROW(CompileBudget::within(20 << 20, 4), Error);
}

}  // namespace
}  // namespace ferry::test
