// Checks accumulators, immediates, folding and fusion against the plainest shapes.
//
// The specification's tests pass operands in locals, which reaches few shapes. Here random
// expressions are compiled twice: as they are, and with every value forced through a call and
// with branches in place of exceptions.
#include <random>

#include "tests/vm/interpreter/guest.hpp"
#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {
namespace {

using enum ValueType;

constexpr ValueType types[] = {i32, i64, f32, f64};
constexpr int locals_per_type = 3;
constexpr int functions = 60;

/// Stands for a call of the identity function in the plain version, and for nothing in the other.
constexpr char barrier = '#';
/// `{this|that}` is the first in the optimised version, and the second in the plain one.
std::string choice(std::string_view optimised, std::string_view plain) {
  return fmt::format("{{{}|{}}} ", optimised, plain);
}

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  /// Its locals start out as, and end up in, the first bytes of memory.
  std::string function() {
    std::string declarations, start, finish;
    for (const ValueType type : types) {
      for (int i = 0; i < locals_per_type; ++i) {
        const auto name = to_string(type);
        const int index = local(type, i);
        declarations += fmt::format("(local {}) ", name);
        start += fmt::format("i32.const {} {}.load local.set {}\n", 8 * index, name, index);
        finish += fmt::format("i32.const {} local.get {} {}\n", 8 * index, index, store(type));
      }
    }
    return declarations + "(local $turns i32) (local $p i32) (local $q i32)\n" + start +
           statements(12, 2) + finish;
  }

 private:
  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  ValueType any_type() { return below(2) == 0 ? i32 : types[below(4)]; }
  static int local(ValueType type, int i) { return type_number(type) * locals_per_type + i; }
  int any_local(ValueType type) { return local(type, below(locals_per_type)); }

  /// The bits of a NaN may depend on the order of operands, so none may reach memory or an integer.
  static std::string store(ValueType type) {
    return fmt::format("call $tame_{0} {0}.store", to_string(type));
  }

  Opcode any_opcode(auto suits) {
    for (;;) {
      // Arithmetic is favoured, since it has the most shapes.
      constexpr Opcode favourites[] = {
          Opcode::i32_add, Opcode::i32_add,  Opcode::i32_and, Opcode::i32_load, Opcode::f32_add,
          Opcode::f32_mul, Opcode::f32_load, Opcode::f64_add, Opcode::f64_mul,  Opcode::f64_load};
      const Opcode opcode = below(16) == 0 ? favourites[below(std::size(favourites))]
                                           : static_cast<Opcode>(below(opcode_count));
      const std::string_view text = mnemonic(opcode);
      if (has_fixed_type(opcode) && !is_bulk(opcode) && !info(opcode).is_simd() &&
          info(opcode).operand_count() != 0 && !text.ends_with("copysign") &&
          text.find("reinterpret_f") == text.npos && suits(info(opcode))) {
        return opcode;
      }
    }
  }

  std::string address(int depth) {
    switch (below(5)) {
      case 0:
        return fmt::format("i32.const {} #i32 ", below(200));
      case 1:
        return fmt::format("local.get $p #i32 i32.const {} #i32 i32.add #i32 ", below(200));
      case 2:
        return "local.get $p #i32 local.get $q #i32 i32.add #i32 ";
      case 3:
        return expression(i32, depth - 1) + "i32.const 127 i32.and local.tee $p #i32 ";
      default:
        return "local.get $q #i32 ";
    }
  }

  std::string operation(Opcode opcode, int depth) {
    const OpcodeInfo& about = info(opcode);
    const std::string_view name = mnemonic(opcode);
    std::string text;
    for (size_t i = 0; i < about.operand_count(); ++i) {
      text += i == 0 && about.access_size != 0 ? address(depth)
                                               : expression(about.operands[i], depth - 1);
    }
    if (opcode == Opcode::f32_store || opcode == Opcode::f64_store) {
      text += fmt::format("call $tame_{} ", to_string(about.operands[1]));
    }
    // Most divisions and truncations would trap.
    if (name.starts_with('i') && (name.substr(4, 3) == "div" || name.substr(4, 3) == "rem")) {
      text += fmt::format("{0}.const 1 {0}.or #{0} ", name.substr(0, 3));
    }
    if (name.substr(4).starts_with("trunc_f")) {
      return text + fmt::format("{}sat_{} ", name.substr(0, 10), name.substr(10));
    }
    return text + mnemonic(opcode) +
           (about.access_size != 0 ? fmt::format(" offset={} ", below(9)) : " ");
  }

  std::string bare_expression(ValueType type, int depth) {
    const auto name = to_string(type);
    switch (depth <= 0 ? below(3) : below(16)) {
      case 0:
        return fmt::format("{}.const {} ", name, below(40) - 8);
      case 1:
      case 2:
        return fmt::format("local.get {} ", any_local(type));
      case 3:
      case 4:
        return expression(type, depth - 1) + fmt::format("local.tee {} ", any_local(type));
      case 5:
        return sequence({type, type, i32}, depth) + "select ";
      case 6:
        return fmt::format("block (result {}) ", name) + sequence({any_type(), type, i32}, depth) +
               "br_if 0 br 0 end ";
      case 7:
        return fmt::format("global.get ${} ", name);
      case 8:
        return try_expression(type, depth);
      case 9:
        if (open_tries_[type_number(type)] == 0) return bare_expression(type, depth);
        return sequence({type, i32}, depth) + "i32.const 1 i32.and " +
               choice(fmt::format("call $throw_{}_if", name),
                      fmt::format("br_if $caught_{}", name));
      default:
        return operation(any_opcode([&](const OpcodeInfo& about) { return about.result == type; }),
                         depth);
    }
  }

  /// Each type has a tag, which carries one value of it.
  std::string try_expression(ValueType type, int depth) {
    const uint32_t tag = type_number(type);
    ++open_tries_[tag];
    const std::string body = expression(any_type(), depth - 1) + "drop " + expression(type, depth);
    --open_tries_[tag];
    const std::string result = fmt::format("(result {})", to_string(type));
    return fmt::format(
        "block $caught_{} {} {} {} end end ", to_string(type), result,
        choice(fmt::format("try_table {} (catch {} 0)", result, tag), "block " + result), body);
  }

  std::string expression(ValueType type, int depth) {
    return bare_expression(type, depth) + fmt::format("#{} ", to_string(type));
  }

  std::string sequence(std::initializer_list<ValueType> operands, int depth) {
    std::string text;
    for (const ValueType type : operands) text += expression(type, depth - 1);
    return text;
  }

  std::string statements(int count, int nesting) {
    std::string text;
    for (int i = 0; i < count; ++i) text += statement(nesting) + "\n";
    return text;
  }

  std::string statement(int nesting) {
    const ValueType type = any_type();
    const int depth = below(4);
    const int kind = below(nesting > 0 ? 10 : 6);
    const std::string condition = expression(i32, depth);
    const std::string body = kind >= 6 ? statements(3, nesting - 1) : "";
    switch (kind) {
      case 0:
      case 1:
        return operation(any_opcode([](const OpcodeInfo& about) { return about.is_store(); }),
                         depth);
      case 2:
        return expression(type, depth) + fmt::format("global.set ${}", to_string(type));
      case 6:
        return fmt::format("{} if {} else {} end", condition, body, statements(2, 0));
      case 7:
        return fmt::format("block {} br_if 0 {} end", condition, body);
      case 8:
        return fmt::format("block block {} i32.const 3 i32.and br_table 0 1 0 end {} end",
                           condition, body);
      case 9:
        return "i32.const 0 local.set $turns loop " + statements(3, 0) +
               "local.get $q i32.const 1 i32.add local.set $q local.get $turns i32.const 1 i32.add "
               "local.tee $turns #i32 i32.const 3 i32.ne #i32 br_if 0 end";
      default:
        return expression(type, depth) + fmt::format("local.set {}", any_local(type));
    }
  }

  std::mt19937 random_;
  int open_tries_[std::size(types)] = {};
};

std::string module_of(const std::vector<std::string>& bodies, bool plain) {
  std::string text = "(memory 1)";
  for (const ValueType type : types) {
    text += fmt::format(R"((global ${0} (mut {0}) ({0}.const 3))
      (tag $tag_{0} (param {0}))
      (func $throw_{0} (param {0}) (result {0}) (throw $tag_{0} (local.get 0)))
      (func $throw_{0}_if (param {0} i32) (result {0})
        (if (local.get 1) (then (return_call $throw_{0} (local.get 0)))) (local.get 0))
      (func $same_{0} (param {0}) (result {0}) local.get 0)
      (func $tame_{0} (param {0}) (result {0})
        (select (local.get 0) ({0}.const 1) ({0}.eq (local.get 0) (local.get 0)))))",
                        to_string(type));
  }
  for (size_t i = 0; i < bodies.size(); ++i) {
    text += fmt::format("(func $f{} ", i);
    for (size_t at = 0; at < bodies[i].size(); ++at) {
      if (bodies[i][at] == '{') {
        const size_t bar = bodies[i].find('|', at);
        const size_t end = bodies[i].find('}', at);
        text += plain ? bodies[i].substr(bar + 1, end - bar - 1)
                      : bodies[i].substr(at + 1, bar - at - 1);
        at = end;
      } else if (bodies[i][at] != barrier) {
        text += bodies[i][at];
      } else if (plain) {
        text += "call $same_";
      } else {
        at += std::string_view("i32").size();
      }
    }
    text += ")\n";
  }
  return text;
}

class RandomCode : public testing::TestWithParam<unsigned> {};

TEST_P(RandomCode, ComputesWhatItDoesOneOperatorAtATime) {
  Generator generator(GetParam());
  std::vector<std::string> bodies(functions);
  for (std::string& body : bodies) body = generator.function();
  test::Guest optimised(module_of(bodies, false), {}, {.watch_writes = true});
  test::Guest plain(module_of(bodies, true));

  std::mt19937 random(GetParam());
  for (int turn = 0; turn < 4 * functions; ++turn) {
    constexpr size_t used_bytes = 1024;
    uint8_t* const expected = plain.instance.memory().data();
    uint8_t* const actual = optimised.instance.memory().data();
    for (size_t i = 0; i < used_bytes; ++i) {
      expected[i] = actual[i] = random() % 3 == 0 ? 0 : static_cast<uint8_t>(random());
    }
    // The first store then stops in the middle of its row.
    optimised.instance.memory().watch(0);
    const std::string name = fmt::format("f{}", turn % functions);
    ASSERT_EQ(optimised.run(name), plain.run(name)) << name;
    ASSERT_TRUE(std::equal(expected, expected + used_bytes, actual))
        << bodies[turn % functions] << disassemble(plan(optimised.instance, optimised.index(name)));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomCode, testing::Range(0U, 10U));

}  // namespace
}  // namespace ferry::interpreter
