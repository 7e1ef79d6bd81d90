// A loop's header is made from the values that its counter is to take, so the serial loop always
// ends, and nothing in it overflows.
#include "tests/defaults/random_loops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <vector>

namespace ferry::test {
namespace {

using Wide = __int128;

struct Integer {
  std::string name;
  int bits;
  bool is_signed;

  Wide least() const { return is_signed ? -(Wide{1} << (bits - 1)) : 0; }
  Wide most() const { return (Wide{1} << (bits - is_signed)) - 1; }
  bool holds(Wide value) const { return least() <= value && value <= most(); }
};

const std::vector<Integer> integers{
    {"int8_t", 8, true},   {"uint8_t", 8, false},   {"int16_t", 16, true}, {"uint16_t", 16, false},
    {"int", 32, true},     {"unsigned", 32, false}, {"long", 32, true},    {"size_t", 32, false},
    {"int64_t", 64, true}, {"uint64_t", 64, false}};

/// Whether C compares the two as unsigned numbers.
bool compares_unsigned(const Integer& left, const Integer& right) {
  const int bits = std::max({left.bits, right.bits, 32});
  return (!left.is_signed && left.bits == bits) || (!right.is_signed && right.bits == bits);
}

constexpr std::string_view prelude = R"(
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#ifdef __cplusplus
#include <array>
static std::array<int, 5> few = {3, 1, 4, 1, 5};
#endif
static volatile uint64_t zero;
static char cells[64];
static uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15u + 1;
  return hash ^ hash >> 29;
}
static uint64_t mix_real(uint64_t hash, double value) {
  uint64_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return mix(hash, bits);
}
)";

/// One loop nest under one directive, and the code around it.
class Nest {
 public:
  Nest(std::mt19937_64& random, Language language) : random_(random), language_(language) {
    directive_ =
        pick({"parallel for", "parallel for", "parallel for", "parallel for simd", "simd",
              "parallel\n#pragma omp for", "parallel\n#pragma omp for simd", "parallel loop"});
    const bool is_later = one_in(3);
    if (is_later) {
      directive_ =
          pick({"parallel\n#pragma omp single\n#pragma omp taskloop", "parallel master taskloop",
                "target teams distribute parallel for", "target teams distribute",
                "target parallel for", "teams distribute parallel for", "teams loop"});
    }
    const int depth = between(1, 3);
    const bool slanted = depth > 1 && one_in(3);
    for (int level = 0; level < depth; ++level) {
      slanted ? add_slanted_loop(level) : add_loop(level);
    }
    if (depth > 1) clauses_ += fmt::format(" collapse({})", depth);
    if (directive_.find("for") != std::string::npos && !slanted) add_schedule();
    if (directive_.ends_with("taskloop")) clauses_ += pick({"", " grainsize(3)", " num_tasks(5)"});
    const bool has_order = !is_later && directive_ != "parallel loop";
    if (has_order && depth == 1 && one_in(4)) {
      add_scan();
    } else {
      add_sums();
      add_reduction();
      if (has_order) add_order();
      if (is_later && directive_ != "teams loop" && one_in(3)) add_last_value();
    }
  }

  /// A function that returns a hash of all that the nest computed.
  std::string function(std::string_view name, bool parallel) const {
    std::string text = fmt::format(
        "static uint64_t {}(void) {{\nuint64_t result = 0, turns = 0;\n{}#pragma omp {}{}\n"
        "{}{{\nuint64_t hash = {};\n{}}}{}\n{}return result;\n}}\n",
        name, before_, directive_, clauses_, headers_, hash_, body_, closing_, after_);
    for (size_t at; !parallel && (at = text.find("#pragma")) != std::string::npos;) {
      text.erase(at, text.find('\n', at) - at);
    }
    return text;
  }

 private:
  int between(int least, int most) { return least + random_() % (most - least + 1); }
  bool one_in(int n) { return between(1, n) == 1; }
  std::string pick(const std::vector<std::string>& all) { return all[random_() % all.size()]; }

  template <typename Test>
  Integer integer_that(Test fits) {
    for (;;) {
      if (const Integer& type = integers[random_() % integers.size()]; fits(type)) return type;
    }
  }

  /// A constant, or a variable whose value the compiler cannot know.
  std::string operand(const std::string& type, Wide value) {
    const auto bits = static_cast<uint64_t>(value);
    if (one_in(3)) return fmt::format("({}){:#x}ull", type, bits);
    before_ += fmt::format("{0} v{1} = ({0})({2:#x}ull + zero);\n", type, ++operands_, bits);
    return fmt::format("v{}", operands_);
  }

  /// The counter's name, with its type unless it is declared before the nest.
  std::string declare(const std::string& type, const std::string& counter) {
    if (!one_in(3)) return type + " " + counter;
    before_ += fmt::format("{}{} {} = 0;\n", pick({"", "", "static "}), type, counter);
    outer_counters_.push_back(counter);
    return counter;
  }

  void observe(const std::string& value) { hash_ = fmt::format("mix({}, {})", hash_, value); }

  void add_loop(int level) {
    const std::string counter = fmt::format("i{}", level);
    if (language_ == Language::cpp && one_in(6)) {
      headers_ += fmt::format("for (int {} : few)\n", counter);
      observe(counter);
    } else if (one_in(8)) {
      headers_ +=
          fmt::format("for (char* {0} = cells + {1}; {0} < cells + {2}; {0} += {3})\n", counter,
                      between(0, 9), operand("int", between(0, 30)), between(1, 7));
      observe(counter + " - cells");
    } else {
      add_integer_loop(counter);
      observe(counter);
    }
  }

  void add_integer_loop(const std::string& counter) {
    const Integer type = integer_that([](const Integer&) { return true; });
    const int count = one_in(12) ? 0 : between(1, hash_ == "0" && one_in(4) ? 250 : 7);
    const Wide room = (type.most() - type.least()) / std::max(count, 1);
    const Wide longest = std::min<Wide>(room, INT64_MAX);
    const Wide stride = one_in(2) ? 1 : std::min<Wide>(longest, one_in(2) ? between(2, 9) : room);
    // The counter covers [low, low + span], with the value that ends the loop.
    const Wide span = stride * count;
    const Wide places[] = {type.least(), type.most(), 0, between(-9, 9)};
    const Wide low = std::clamp(places[between(0, 3)], type.least(), type.most() - span);
    const int direction = one_in(3) ? -1 : 1;
    const Wide first = direction > 0 ? low : low + span;
    const Wide end = first + direction * span;

    const bool exact = stride == 1 && one_in(6);
    const bool strict = exact || one_in(2) || !type.holds(end - direction);
    const Wide short_by = (strict ? 0 : 1) + (count > 0 ? Wide{random_()} % stride : 0);
    const Wide bound = end - direction * short_by;
    const Integer bound_type = integer_that([&](const Integer& other) {
      return other.holds(bound) && (std::min(low, bound) >= 0 || !compares_unsigned(type, other));
    });
    std::string limit = operand(bound_type.name, bound);
    if (!exact && bound < 1000 && bound > -1000 && one_in(8)) {
      limit = fmt::format("{} + {}", limit, direction * (strict ? -0.5 : 0.5));
    }
    const auto relation = [&](bool less) {
      return exact ? "!=" : less ? (strict ? "<" : "<=") : (strict ? ">" : ">=");
    };
    const std::string test = one_in(4)
                                 ? fmt::format("{} {} {}", limit, relation(direction < 0), counter)
                                 : fmt::format("{} {} {}", counter, relation(direction > 0), limit);
    const std::string declared = declare(type.name, counter);
    const std::string start = operand(type.name, first);
    headers_ += fmt::format("for ({} = {}; {}; {})\n", declared, start, test,
                            advance(counter, direction * stride, exact));
  }

  std::string advance(const std::string& counter, Wide step, bool unit) {
    if (unit || ((step == 1 || step == -1) && !one_in(3))) {
      const std::string sign = step > 0 ? "++" : "--";
      return one_in(2) ? counter + sign : sign + counter;
    }
    const bool adds = one_in(4) ? step < 0 : step > 0;
    const Wide amount = adds ? step : -step;
    const Integer by_type = integer_that([&](const Integer& other) { return other.holds(amount); });
    const std::string by = operand(by_type.name, amount);
    const char sign = adds ? '+' : '-';
    if (one_in(2)) return fmt::format("{} {}= {}", counter, sign, by);
    return adds && one_in(2) ? fmt::format("{0} = {1} + {0}", counter, by)
                             : fmt::format("{0} = {0} {1} {2}", counter, sign, by);
  }

  /// Its bounds follow an outer counter, and a variable may be declared between the loops.
  void add_slanted_loop(int level) {
    const std::string counter = fmt::format("i{}", level);
    const Integer type =
        integer_that([](const Integer& each) { return each.is_signed && each.bits > 8; });
    const std::string outer = fmt::format("i{}", between(0, std::max(level - 1, 0)));
    const auto edge = [&](int least, int most) {
      const std::string offset = operand("int", between(least, most));
      if (level == 0 || one_in(3)) return offset;
      return fmt::format("{}{} + {}", pick({"", "", "2 * ", "-1 * "}), outer, offset);
    };
    const std::string low = edge(-3, 2);
    const std::string high = edge(0, 8);
    if (level > 0 && one_in(4)) {
      headers_ += fmt::format("{{\nint width{} = {};\n", level, high);
      closing_ += "}";
      observe(fmt::format("width{}", level));
    }
    const bool ascends = !one_in(3);
    const std::string declared = declare(type.name, counter);
    const std::string or_equal = pick({"", "="});
    const std::string step = advance(counter, (ascends ? 1 : -1) * between(1, 3), false);
    headers_ += fmt::format("for ({} = {}; {} {}{} {}; {})\n", declared, ascends ? low : high,
                            counter, ascends ? '<' : '>', or_equal, ascends ? high : low, step);
    observe(counter);
  }

  void add_schedule() {
    const std::string kind = pick({"", "static", "static", "dynamic", "guided", "auto", "runtime"});
    if (kind.empty()) return;
    const bool has_chunk = kind != "auto" && kind != "runtime" && one_in(2);
    const std::string type = pick({"int", "uint8_t", "int64_t"});
    clauses_ +=
        fmt::format(" schedule({}{})", kind, has_chunk ? ", " + operand(type, between(1, 9)) : "");
  }

  void add_sums() {
    clauses_ += " reduction(+ : result, turns)";
    body_ += "result += hash;\nturns++;\n";
    after_ += "result = mix(result, turns);\n";
  }

  /// Every operation on the floating-point numbers is exact, so their order does not matter.
  void add_reduction() {
    const bool real = one_in(2);
    const std::string type = real ? pick({"float", "double", "long double"})
                                  : integer_that([](const Integer&) { return true; }).name;
    const std::string operation = real ? pick({"min", "max", "min", "max", "+", "-", "*", "&&"})
                                       : pick({"min", "max", "+", "*", "&", "|", "^", "&&", "||"});
    const bool extreme = operation == "min" || operation == "max";
    std::string start = "1";
    std::string input = operation == "+" || operation == "-" ? "hash % 4"
                        : operation == "*"                   ? "hash % 2 ? 1 : -1"
                        : operation == "&&"                  ? "hash % 16"
                                                             : "hash";
    if (extreme && real) {
      start = operation == "min" ? "INFINITY" : "-INFINITY";
      input = pick({start, "hash % 8 ? " + start + " : hash % 99"});
    } else if (extreme || operation == "&") {
      start = operand(type, random_());
    }
    const std::string item = pick({"r", "r", "all", "all[1 : 2]"});
    const std::string target = item == "r" ? "r" : "all[1 + hash / 7 % 2]";
    before_ += fmt::format("{0} r = {1}, all[4] = {{r, r, r, r}};\n", type, start);
    clauses_ += fmt::format(" reduction({} : {})", operation, item);
    body_ += fmt::format("{0} input = ({0})({1});\n", type, input);
    body_ += extreme ? fmt::format("if (input {1} {0}) {0} = input;\n", target,
                                   operation == "min" ? '<' : '>')
                     : fmt::format("{0} = {0} {1} input;\n", target, operation);
    for (const char* each : {"r", "all[0]", "all[1]", "all[2]", "all[3]"}) {
      after_ += fmt::format("result = {}(result, {});\n", real ? "mix_real" : "mix", each);
    }
  }

  /// A clause whose result depends on the order of the iterations.
  void add_order() {
    before_ += pick({"", "static "}) + "uint64_t last = 7;\n";
    after_ += "result = mix(result, last);\n";
    std::vector<std::string> results;
    const int choice = between(1, 6);
    if (choice == 1) {
      results = outer_counters_;
      clauses_ += " lastprivate(last)";
      for (const std::string& each : results) clauses_ += " lastprivate(" + each + ")";
      body_ += "last = hash;\n";
    } else if (choice == 2) {
      clauses_ += " linear(last : 3)";
      body_ += "result += mix(hash, last);\nlast += 3;\n";
    } else if (choice == 3 && directive_.ends_with("for")) {
      clauses_ += " ordered";
      body_ += "#pragma omp ordered\nlast = mix(last, hash);\n";
    } else if (directive_ == "simd") {
      results = outer_counters_;
    }
    for (const std::string& each : results) {
      after_ += fmt::format("if (turns) result = mix(result, {});\n", each);
    }
  }

  void add_last_value() {
    // Under `distribute`, that is refused for an inner loop which runs as it is written.
    if (!outer_counters_.empty()) return;
    before_ += "uint64_t last = 7;\n";
    clauses_ += " lastprivate(last)";
    if (directive_.starts_with("target")) clauses_ += " map(tofrom : last)";
    body_ += "last = hash;\n";
    after_ += "if (turns) result = mix(result, last);\n";
  }

  void add_scan() {
    const std::string input = "{ prefix += hash; }\n";
    const std::string use = "{\n#pragma omp atomic\nresult += mix(hash, prefix);\n}\n";
    before_ += pick({"", "static "}) + "uint64_t prefix = 100;\n";
    clauses_.erase(std::min(clauses_.find(" schedule"), clauses_.size()));
    clauses_ += " reduction(inscan, + : prefix)";
    body_ += one_in(2) ? input + "#pragma omp scan inclusive(prefix)\n" + use
                       : use + "#pragma omp scan exclusive(prefix)\n" + input;
    after_ += "result = mix(result, prefix);\n";
  }

  std::mt19937_64& random_;
  Language language_;
  int operands_ = 0;
  std::vector<std::string> outer_counters_;
  std::string before_, directive_, clauses_, headers_, body_, closing_, after_;
  std::string hash_ = "0";  ///< Of the counters.
};

}  // namespace

std::string random_loops(uint64_t seed, int count, Language language) {
  std::mt19937_64 random(seed);
  std::string program(prelude);
  std::string checks;
  for (int number = 0; number < count; ++number) {
    const Nest nest(random, language);
    const std::string parallel = nest.function(fmt::format("parallel{}", number), true);
    program += parallel + nest.function(fmt::format("serial{}", number), false);
    checks += fmt::format("if (parallel{0}() != serial{0}()) puts({1:?});\n", number, parallel);
  }
  return fmt::format("{}int main(void) {{\n{}puts(\"{} loops\");\n}}\n", program, checks, count);
}

}  // namespace ferry::test
