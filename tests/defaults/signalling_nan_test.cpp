// Arithmetic in compiled code makes a signalling NaN quiet, even where it changes no other value.
#include <gtest/gtest.h>

#include "tests/translator/native_instance.hpp"

namespace ferry::test {
namespace {

/// One width of float, with the conversions to the other width and back.
struct Width {
  std::string_view type, other, integer, shape, nan;
  std::string_view there, back, vector_there, vector_back;
  uint64_t signalling, quiet_bits, one;
};

constexpr Width widths[] = {
    {"f32", "f64", "i32", "f32x4", "nan:0x200000", "f64.promote_f32", "f32.demote_f64",
     "f64x2.promote_low_f32x4", "f32x4.demote_f64x2_zero", 0x7fa00000, 0x7fc00000, 0x3f800000},
    {"f64", "f32", "i64", "f64x2", "nan:0x4000000000000", "f32.demote_f64", "f64.promote_f32",
     "f32x4.demote_f64x2_zero", "f64x2.promote_low_f32x4", 0x7ff4ULL << 48, 0x7ff8ULL << 48,
     0x3ffULL << 52}};

/// Bodies of functions from a float $x to a float.
std::vector<std::string> arithmetic(const Width& width) {
  const std::string type(width.type);
  const std::string shape(width.shape);
  const std::string integer(width.integer);
  const std::string x = " local.get $x ";
  const std::string splat = " " + shape + ".splat ";
  const std::string lane = " " + shape + ".extract_lane 0";
  const auto constant = [&](std::string_view value) {
    return fmt::format(" {}.const {} ", type, value);
  };
  std::vector<std::string> bodies;
  const auto apply = [&](const std::string& a, const std::string& b, const std::string& name) {
    bodies.push_back(a + b + type + "." + name);
    bodies.push_back(a + splat + b + splat + shape + "." + name + lane);
  };
  for (const char* name : {"add", "sub", "mul", "div", "min", "max"}) {
    for (const char* value : {"0", "-0", "1", "-1", "inf", "-inf"}) {
      apply(x, constant(value), name);
      apply(constant(value), x, name);
    }
    apply(x, x, name);
    apply(constant(width.nan), constant("2"), name);
  }
  for (const char* name : {"ceil", "floor", "trunc", "nearest", "sqrt"}) {
    for (const std::string& operand : {x, constant(width.nan)}) {
      bodies.push_back(operand + type + "." + name);
      bodies.push_back(operand + splat + shape + "." + name + lane);
    }
  }
  for (const std::string& operand : {x, constant(width.nan)}) {
    for (const std::string_view between : {"", "neg", "abs"}) {
      const std::string step = between.empty() ? "" : fmt::format("{}.{}", width.other, between);
      bodies.push_back(fmt::format("{} {} {} {}", operand, width.there, step, width.back));
    }
    bodies.push_back(
        fmt::format("{}{}{} {}{}", operand, splat, width.vector_there, width.vector_back, lane));
  }

  // Other ways for a compiler to learn that a factor is one.
  const std::string bits = fmt::format(" {}.const {} ", integer, width.one);
  const std::string load = " i32.const 8 " + type + ".load ";
  for (const std::string& one : {
           constant("2") + constant("0.5") + type + ".mul ",
           " i32.const 1 " + type + ".convert_i32_s ",
           bits + type + ".reinterpret_" + integer + " ",
           " i32.const 8" + bits + integer + ".store" + load,
           bits + integer + shape.substr(3) + ".splat" + lane + " ",
           std::string(" call $one "),
       }) {
    apply(x, one, "mul");
  }
  apply(x, " i32.const 0 i32.const 0 i32.const 16 memory.fill" + load, "sub");
  return bodies;
}

/// These only move bits.
std::vector<std::string> moves(const Width& width) {
  return {fmt::format("local.get $x {0}.neg {0}.abs", width.type),
          fmt::format("local.get $x {0}.const 1 {0}.copysign", width.type),
          fmt::format("local.get $x {1}.reinterpret_{0} {0}.reinterpret_{1}", width.type,
                      width.integer),
          fmt::format("local.get $x {0}.splat {1}.const 1 {0}.splat {0}.pmin {0}.extract_lane 0",
                      width.shape, width.type)};
}

TEST(SignallingNan, IsMadeQuietByArithmeticAlone) {
  for (const Width& width : widths) {
    std::vector<std::string> bodies = arithmetic(width);
    const size_t quieting = bodies.size();
    std::ranges::copy(moves(width), std::back_inserter(bodies));
    std::string text =
        fmt::format("(module (memory 1) (func $one (result {0}) {0}.const 1)", width.type);
    for (size_t i = 0; i < bodies.size(); ++i) {
      text += fmt::format("\n(func (export \"{0}\") (param $x {1}) (result {1}) {2})", i,
                          width.type, bodies[i]);
    }
    for (const char* compiler : {"clang-19", "gcc"}) {
      NativeInstance instance(text + ")", {compiler});
      for (size_t i = 0; i < bodies.size(); ++i) {
        const uint64_t bits =
            instance.call(std::to_string(i), {{width.signalling}}).results.at(0).low;
        if (i < quieting) {
          EXPECT_EQ(bits & width.quiet_bits, width.quiet_bits) << compiler << ": " << bodies[i];
        } else {
          EXPECT_EQ(bits, width.signalling) << compiler << ": " << bodies[i];
        }
      }
    }
  }
}

}  // namespace
}  // namespace ferry::test
