// What comes back from the sandbox is checked before ferry-opencl uses it.

#include "server/sandbox/analysis.hpp"

#include <gmock/gmock.h>

#include <random>

#include "profiler/profiler.hpp"
#include "tests/server/gpu/loop_text.hpp"
#include "translator/opencl/kernel_program.hpp"

namespace ferry::opencl {
namespace {

using sandbox::parse_kernel_profile;
using sandbox::parse_kernel_source;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Analysed : public testing::Test {
 protected:
  static LaunchEstimate estimate(const KernelProfile& from) {
    return from.estimate({.context = 64, .count = 1000, .context_size = 12},
                         [](uint32_t address, std::span<uint8_t> bytes) {
                           std::ranges::fill(bytes, address % 16);
                           return true;
                         });
  }

  std::string profile_named(const std::string& name) const {
    Profile profile{{profile_.body()}};
    profile.functions[0].name = name;
    return to_json(profile, *module_);
  }

  const std::shared_ptr<const Module> module_ = test::loop_module(R"(
    (i32.store (i32.add (local.get $b) (i32.shl (local.get $i) (i32.const 2)))
      (i32.load8_u offset=70000 (i32.and (local.get $i) (i32.const 255)))))");
  const LoopCode loop_{.body = test::exported(*module_, "body"), .context_size = 12};
  const KernelProfile profile_{*module_, loop_.body};
  const KernelSource source_ = translate_to_opencl(*module_, loop_);
};

TEST_F(Analysed, AProfileAndASourceArriveWhole) {
  const KernelProfile profile = parse_kernel_profile(profile_named("a\nb"));
  EXPECT_EQ(profile.body().name, "a\\x0ab");
  EXPECT_EQ(profile.features().counts, profile_.features().counts);
  EXPECT_EQ(estimate(profile).operations, estimate(profile_).operations);
  EXPECT_TRUE(estimate(profile).operations_known);
  EXPECT_EQ(estimate(profile).bytes_read, estimate(profile_).bytes_read);
  EXPECT_EQ(estimate(profile).bytes_written, 4000);

  const KernelSource source = parse_kernel_source(sandbox::to_json(source_));
  EXPECT_EQ(write_program(source, loop_), write_program(source_, loop_));
  EXPECT_EQ(source.tables, PageSet({17, 18}));
  EXPECT_EQ(source.obstacles, source_.obstacles);
}

TEST_F(Analysed, ARefusalIsPrintableAndTheWrongAnswerIsAnError) {
  const sandbox::SandboxedAnalysis analysis{{}, 0};
  EXPECT_THAT([&] { analysis.answer_of({sandbox::refused_status, false, "no\x1b", ""}); },
              ThrowsMessage<sandbox::Unsuitable>("no\\x1b"));
  EXPECT_THAT([&] { analysis.answer_of({sandbox::refused_status, false, "", ""}); },
              ThrowsMessage<Error>(HasSubstr("failed")));
  for (const std::string& bytes : {std::string(), sandbox::to_json(source_)}) {
    EXPECT_THAT([&] { parse_kernel_profile(bytes); }, ThrowsMessage<Error>(HasSubstr("malformed")));
  }
}

TEST_F(Analysed, TheDriversCompilerGetsOnlyPlainStatementsAndSizesWithinTheLimits) {
  for (const char* text :
       {"#include <x>", "%:include <x>", "?\?=include <x>", "asm(\"\")", "/*", "\\"}) {
    KernelSource source = source_;
    source.text += text;
    EXPECT_THROW(write_program(source, loop_), Error) << text;
  }
  for (const uint32_t size : {8U, kernel_limits::stack_bytes + 16, 0xffff'fff0}) {
    KernelSource source = source_;
    source.stack_size = size;
    EXPECT_THROW(write_program(source, loop_), Error) << size;
  }
  EXPECT_THROW(write_program(source_, {.partial_size = 8}), Error);
}

TEST_F(Analysed, DamagedBytesAreRefusedOrHarmless) {
  std::mt19937 random(1);
  const auto damage = [&](std::string bytes) {
    bytes[random() % bytes.size()] = static_cast<char>(random());
    return bytes;
  };
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    try {
      if (round % 2 == 0) {
        const KernelProfile profile = parse_kernel_profile(damage(profile_named("")));
        ASSERT_GE(estimate(profile).operations, 1000);
        ASSERT_THAT(profile.features().counts, testing::Each(testing::Ge(0)));
      } else {
        const KernelSource source = parse_kernel_source(damage(sandbox::to_json(source_)));
        ASSERT_THAT(write_program(source, loop_), HasSubstr("kernel void run_loop"));
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 200);
}

}  // namespace
}  // namespace ferry::opencl
