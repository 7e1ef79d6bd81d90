// An accelerator computes what the CPU does, or is not used.

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <random>

#include "common/wasm/opcode.hpp"
#include "server/gpu/daemon/arithmetic_check.hpp"
#include "tests/server/gpu/loop_rig.hpp"
#include "tests/translator/native_instance.hpp"

namespace ferry::test {
namespace {

TEST(Arithmetic, TheCheckFindsAnAcceleratorThatApproximates) {
  const opencl::Accelerator accelerator(opencl::find_accelerators().at(0));
  EXPECT_EQ(opencl::check_arithmetic<float>(accelerator), "");
  EXPECT_THAT(
      opencl::check_arithmetic<float>(accelerator,
                                      "Real rough(Real a) { return sqrt(a) * 1.0000001f; }\n"
                                      "#undef sqrt\n#define sqrt rough"),
      testing::HasSubstr("sqrt(a) is"));
}

const char* mnemonic_of(const OpcodeInfo& row) { return mnemonics[&row - opcode_table]; }

/// Every scalar operator, but for those conversions that trap on most numbers.
std::vector<const OpcodeInfo*> scalar_operators() {
  std::vector<const OpcodeInfo*> all;
  for (const OpcodeInfo& about : opcode_table) {
    const std::string_view text = mnemonic_of(about);
    if (has_fixed_type(static_cast<Opcode>(&about - opcode_table)) && !about.is_simd() &&
        about.immediate == Immediate::none && text.find("trunc_f") == text.npos) {
      all.push_back(&about);
    }
  }
  return all;
}

/// Applies each to the 16 bytes at a + 16 i, and writes the results 8 bytes apart from b + c i.
std::string apply_all(const std::vector<const OpcodeInfo*>& operators) {
  std::string text = R"(
    (local.set $j (i32.add (local.get $a) (i32.shl (local.get $i) (i32.const 4))))
    (local.set $p (i32.add (local.get $b) (i32.mul (local.get $i) (local.get $c)))))";
  for (size_t at = 0; const OpcodeInfo* about : operators) {
    const std::string_view name = mnemonic_of(*about);
    const std::string_view type = to_string(about->operands[0]);
    text += "\nlocal.get $p";
    for (size_t i = 0; i < about->operand_count(); ++i) {
      text += fmt::format(" local.get $j {}.load offset={}", type, 8 * i);
    }
    if (type[0] == 'i' && (name.substr(4, 3) == "div" || name.substr(4, 3) == "rem")) {
      text += fmt::format(" {0}.const -4 {0}.and {0}.const 2 {0}.or", type);
    }
    // Every other store admits to being unaligned, and so is taken apart.
    text += fmt::format(" {} {}.store offset={} align={}", name, to_string(about->result), 8 * at,
                        at % 8 == 0 ? 1 : 4);
    ++at;
  }
  return text;
}

uint64_t awkward_bits(std::mt19937_64& random) {
  constexpr double numbers[] = {0.0,     -0.0,   0.5,    -1.5,    2.5,    1e-40,    1e-310, 0x1p31,
                                -0x1p31, 0x1p32, 0x1p63, -0x1p63, 0x1p64, INFINITY, NAN};
  const double number = numbers[random() % std::size(numbers)];
  const uint64_t choices[] = {random(), random() >> random() % 64, -(random() % 3),
                              Value::of(number).low, Value::of(static_cast<float>(number)).low};
  return choices[random() % std::size(choices)];
}

TEST(Arithmetic, EveryOperatorGivesTheCpusBits) {
  constexpr uint32_t cases = 2000;
  constexpr uint32_t in = 1 << 17;
  constexpr uint32_t out = 1 << 18;
  const std::vector<const OpcodeInfo*> operators = scalar_operators();
  ASSERT_GT(operators.size(), 120);
  const auto row = static_cast<uint32_t>(8 * operators.size());

  LoopRig rig(loop_module(apply_all(operators)));
  std::mt19937_64 random(1);
  std::vector<uint64_t> operands(2 * cases);
  for (uint64_t& bits : operands) bits = awkward_bits(random);
  std::memcpy(rig.memory.words(in), operands.data(), 16 * cases);
  ASSERT_TRUE(rig.offer(cases, {in, out, row})) << rig.finish_call().reasons.at(0);

  NativeInstance cpu(rig.module, {.most = Effort::none});
  std::memcpy(cpu.memory.base(), rig.memory.words(0), out);
  rig.finish_call();
  ASSERT_EQ(cpu.call("body", {{LoopRig::context_address}, {0}, {cases}, {0}}).kind,
            Outcome::Kind::done);
  for (size_t i = 0; i < cases * operators.size(); ++i) {
    const OpcodeInfo& about = *operators[i % operators.size()];
    Value got;
    Value right;
    std::memcpy(&got.low, rig.memory.words(out + 8 * i), 8);
    std::memcpy(&right.low, cpu.memory.base() + out + 8 * i, 8);
    const auto is_nan = [&](Value value) {
      return (about.result == ValueType::f32 && std::isnan(value.as<float>())) ||
             (about.result == ValueType::f64 && std::isnan(value.as<double>()));
    };
    const uint64_t* used = &operands[2 * (i / operators.size())];
    ASSERT_TRUE(got == right || (is_nan(got) && is_nan(right)))
        << fmt::format("{} of {:#x}, {:#x} is {:#x}, not {:#x}", mnemonic_of(about), used[0],
                       used[1], got.low, right.low);
  }
}

/// In these, T is the float's type, I the integer of its size, and X the float.
constexpr std::string_view quieting[] = {"(T.mul X (T.const 1))",
                                         "(T.mul X (T.const -1))",
                                         "(T.div X (T.const 1))",
                                         "(T.add X (T.const -0))",
                                         "(T.sub X (T.const 0))",
                                         "(T.sub (T.const -0) X)",
                                         "(T.mul X (T.convert_i32_s (i32.const 1)))",
                                         "(T.mul X (T.sub (T.const 3) (T.const 2)))",
                                         "(T.mul X (T.sqrt (T.const 1)))",
                                         "(T.min X X)",
                                         "(T.max X (T.const -inf))",
                                         "(T.ceil X)",
                                         "(T.floor X)",
                                         "(T.trunc X)",
                                         "(T.nearest X)",
                                         "(T.sqrt X)"};
/// These may change nothing but the sign.
constexpr std::string_view copying[] = {"X", "(T.neg X)", "(T.abs X)",
                                        "(T.copysign X (T.const -2))",
                                        "(T.reinterpret_I (I.reinterpret_T X))"};

TEST(Arithmetic, OnlyArithmeticQuietsASignallingNan) {
  constexpr uint32_t in = 1 << 17;
  constexpr uint32_t out = 1 << 18;
  struct Case {
    std::string text;
    uint64_t mask = 0;
    uint64_t bits = 0;
  };
  constexpr uint32_t single = 0x7fa0'0001;
  constexpr uint64_t twice = 0x7ff4'0000'0000'0001;
  std::vector<Case> cases = {
      {"(f32.demote_f64 (f64.promote_f32 (f32.load (local.get $a))))", 0x7fc0'0000, 0x7fc0'0000}};
  for (const bool wide : {false, true}) {
    const auto spelled = [&](std::string_view pattern) {
      std::string text;
      for (const char letter : pattern) {
        text += letter == 'X'   ? (wide ? "(f64.load (local.get $b))" : "(f32.load (local.get $a))")
                : letter == 'T' ? (wide ? "f64" : "f32")
                : letter == 'I' ? (wide ? "i64" : "i32")
                                : std::string(1, letter);
      }
      return text;
    };
    const uint64_t quiet = wide ? 0x7ff8'0000'0000'0000 : 0x7fc0'0000;
    for (const std::string_view pattern : quieting)
      cases.push_back({spelled(pattern), quiet, quiet});
    for (const std::string_view pattern : copying) {
      cases.push_back(
          {spelled(pattern), wide ? uint64_t{INT64_MAX} : INT32_MAX, wide ? twice : single});
    }
  }
  std::string iteration;
  for (size_t at = 0; const Case& each : cases) {
    iteration += fmt::format("({}.store offset={} (local.get $c) {})", each.text.substr(1, 3),
                             8 * at++, each.text);
  }

  LoopRig rig(loop_module(iteration));
  *rig.memory.words(in) = single;
  std::memcpy(rig.memory.words(in + 8), &twice, sizeof twice);
  ASSERT_TRUE(rig.offer(1, {in, in + 8, out})) << rig.finish_call().reasons.at(0);
  rig.finish_call();
  for (uint32_t at = out; const Case& each : cases) {
    uint64_t got = 0;
    std::memcpy(&got, rig.memory.words(std::exchange(at, at + 8)), sizeof got);
    EXPECT_EQ(got & each.mask, each.bits) << fmt::format("{} is {:#x}", each.text, got);
  }
}

}  // namespace
}  // namespace ferry::test
