// Every access that the interpreter makes lies in the ranges that were proven for the call.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "profiler/profiler.hpp"
#include "tests/profiler/random_function.hpp"
#include "tests/support/tools.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::test {
namespace {

constexpr uint32_t imports = 2;
constexpr uint32_t functions_in_module = 60;
constexpr int calls_of_function = 40;
constexpr int iterations_in_call = 400;
constexpr uint32_t stack_top = 20000;

/// With what stands between braces, or without.
std::shared_ptr<const Module> module_of(const std::vector<std::string>& functions, bool reports) {
  std::string text = R"((module
    (import "test" "note" (func $note (param i32 i32 i32 i32) (result i32)))
    (import "test" "tick" (func $tick))
    (memory 1) (global $sp (mut i32) (i32.const 0)))";
  bool inside = false;
  for (const std::string& function : functions) {
    for (const char letter : function) {
      if (letter == '{' || letter == '}') {
        inside = letter == '{';
      } else if (reports || !inside) {
        text += letter;
      }
    }
  }
  return load_module(assemble(text + ")"));
}

bool is_covered(std::span<const Range> ranges, uint64_t begin, uint64_t end, bool write) {
  for (const Range& range : ranges) {
    if (range.offset <= begin && begin < range.end() && (write ? range.write : range.read)) {
      begin = range.end();
    }
  }
  return begin >= end;
}

class Checker {
 public:
  explicit Checker(std::shared_ptr<const Module> module)
      : instance_(std::move(module), [this](const Import& import) { return resolve(import); }),
        thread_(instance_) {}

  void fill_memory(std::mt19937& random) {
    uint8_t* memory = instance_.memory().writable(0, page_size);
    for (uint32_t at = 0; at < page_size; at += sizeof(int32_t)) {
      const int32_t word = static_cast<int32_t>(random() % 24) - 3;
      std::memcpy(memory + at, &word, sizeof word);
    }
  }

  /// Gives the accesses that were outside the proven ranges.
  std::string call(uint32_t function, const ProvenFootprint& footprint,
                   std::span<const Value> arguments) {
    const auto proven = proven_ranges(footprint, arguments, instance_.memory().bytes(), stack_top);
    if (!proven) return {};
    ranges_ = *proven;
    strays_.clear();
    iterations_ = 0;
    thread_.set_global(0, Value::of(stack_top));
    Value result;
    std::ignore = thread_.call(function, arguments, {&result, 1});
    ++calls;
    return strays_;
  }

  int calls = 0;
  int accesses = 0;

 private:
  External resolve(const Import& import) {
    using enum ValueType;
    if (import.name == "tick") {
      return HostFunction{{}, [this](Thread& thread, auto, auto) {
                            return ++iterations_ > iterations_in_call ? thread.fail("enough")
                                                                      : Trap::none;
                          }};
    }
    return HostFunction{
        {{i32, i32, i32, i32}, {i32}},
        [this](Thread&, std::span<const Value> arguments, std::span<Value> results) {
          note(uint64_t{arguments[0].as<uint32_t>()} + arguments[1].as<uint32_t>(),
               arguments[2].as<uint32_t>(), arguments[3].as<uint32_t>() != 0);
          results[0] = arguments[0];
          return Trap::none;
        }};
  }

  void note(uint64_t address, uint64_t size, bool write) {
    if (address + size > page_size) return;
    ++accesses;
    if (!is_covered(ranges_, address, address + size, write) && strays_.size() < 100) {
      strays_ += fmt::format("{} {}+{}; ", write ? "wrote" : "read", address, size);
    }
  }

  Instance instance_;
  Thread thread_;
  std::vector<Range> ranges_;
  std::string strays_;
  int iterations_ = 0;
};

std::vector<Value> random_arguments(std::mt19937& random) {
  const auto number = [&] {
    constexpr int32_t edges[] = {INT32_MAX, INT32_MIN, INT32_MAX - 2, INT32_MIN + 3, 1 << 30,
                                 1 << 16,   -1};
    return Value::of(random() % 8 == 0 ? edges[random() % std::size(edges)]
                                       : static_cast<int32_t>(random() % 20) - 3);
  };
  const uint32_t first = 30000 + 4 * (random() % 64);
  const uint32_t second = random() % 4 == 0 ? first + 4 * (random() % 3) : 44000;
  return {Value::of(first), Value::of(second), number(), number()};
}

// FERRY_TEST_ROUNDS asks for a longer search.
TEST(ProofProperty, NoAccessFallsOutsideTheProvenRanges) {
  const char* asked = std::getenv("FERRY_TEST_ROUNDS");
  const int rounds = asked ? std::stoi(asked) : 12;
  int proofs = 0;
  int calls = 0;
  int accesses = 0;
  for (int round = 0; round < rounds; ++round) {
    std::mt19937 random(round);
    std::vector<std::string> functions{RandomFunction(random(), false).text("$helper")};
    while (functions.size() < functions_in_module)
      functions.push_back(RandomFunction(random(), true).text(""));
    const auto plain = module_of(functions, false);
    Checker checker(module_of(functions, true));
    checker.fill_memory(random);
    for (uint32_t i = 0; i < functions.size(); ++i) {
      const std::optional<ProvenFootprint> found = proven_footprint(*plain, imports + i, 0);
      if (!found) continue;
      ++proofs;
      const ProvenFootprint footprint = parse_footprint(to_json(*found));
      for (int call = 0; call < calls_of_function; ++call) {
        const std::vector<Value> arguments = random_arguments(random);
        ASSERT_EQ(checker.call(imports + i, footprint, arguments), "") << fmt::format(
            "round {}, arguments {} {} {} {}\n{}{}{}", round, arguments[0].as<int32_t>(),
            arguments[1].as<int32_t>(), arguments[2].as<int32_t>(), arguments[3].as<int32_t>(),
            functions[i], functions[0], to_json(footprint));
      }
    }
    // Advice need not be right, but it must survive the same code.
    EXPECT_NO_THROW(parse_profile(to_json(profile_module(*plain), *plain), plain.get()));
    calls += checker.calls;
    accesses += checker.accesses;
  }
  fmt::print("{} proofs, {} calls, {} accesses\n", proofs, calls, accesses);
  EXPECT_GT(proofs, rounds * 20);
  EXPECT_GT(accesses, rounds * 2000);
}

}  // namespace
}  // namespace ferry::test
