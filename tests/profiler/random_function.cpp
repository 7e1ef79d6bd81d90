// Writes random functions as WebAssembly text.
#include "tests/profiler/random_function.hpp"

#include <fmt/core.h>

namespace ferry::test {

using fmt::format;

namespace {

std::string get(const std::string& local) { return "(local.get " + local + ")"; }

}  // namespace

std::string RandomFunction::constant() {
  const std::string number = below(6) == 0
                                 ? any({"-1", "-2", "-4", "255", "31", "24", "-8", "2147483646",
                                        "-2147483648", "2147483647", "65535"})
                                 : std::to_string(below(9));
  return "(i32.const " + number + ")";
}

std::string RandomFunction::local() {
  if (!counters_.empty() && below(2) == 0) return get(any(counters_));
  return get(any({"$n", "$m", "$n", "$m", "$t", "$u"}));
}

std::string RandomFunction::wide_detour(int depth) {
  const std::string operation =
      any({"add", "mul", "shr_u", "shr_s", "and", "rem_u", "div_s", "shl"});
  const std::string sign = any({"s", "u"});
  const std::string operand = value(depth - 1);
  return format("(i32.wrap_i64 (i64.{} (i64.extend_i32_{} {}) (i64.const {})))", operation, sign,
                operand, any({"1", "3", "-4", "30", "32", "4294967295"}));
}

std::string RandomFunction::value(int depth) {
  if (depth <= 0) return below(4) == 0 ? constant() : local();
  const size_t kind = below(16);
  if (kind == 0) return load(depth - 1);
  if (kind == 1) return wide_detour(depth);
  const std::string left = value(static_cast<int>(below(depth)));
  if (kind == 2) return format("(i32.{} {})", any({"extend8_s", "popcnt", "eqz"}), left);
  const std::string right = kind < 10 ? value(depth - 1) : constant();
  if (kind == 3) return format("(select {} {} {})", left, right, condition(depth - 1));
  if (kind == 4) {
    return format("(select {0} {1} (i32.{2} {0} {1}))", left, right,
                  any({"lt_s", "gt_s", "lt_u", "ge_u"}));
  }
  const std::string operation = kind < 9 ? any({"add", "add", "sub", "mul"})
                                         : any({"and", "and", "or", "xor", "shl", "shr_u", "shr_s",
                                                "div_s", "div_u", "rem_s", "rem_u", "add"});
  return format("(i32.{} {} {})", operation, left, right);
}

std::string RandomFunction::condition(int depth) {
  const std::string left = value(depth);
  if (below(6) == 0) return left;
  if (depth > 0 && below(6) == 0) {
    const std::string first = condition(depth - 1);
    const std::string second = condition(depth - 1);
    return format("(i32.{} {} {})", any({"and", "or"}), first, second);
  }
  const std::string right = value(0);
  return format("(i32.{} {} {})",
                any({"eq", "ne", "lt_s", "lt_u", "gt_s", "gt_u", "le_s", "le_u", "ge_s", "ge_u"}),
                left, right);
}

std::string RandomFunction::address(int offset, int size, bool write, int depth) {
  std::string sum = any({get("$p"), get("$q"), get("$p"), "(i32.const 30000)", "(global.get $sp)"});
  if (below(4) != 0) {
    const std::string index = value(depth);
    sum = format("(i32.add {} (i32.shl {} (i32.const {})))", sum, index, below(3));
  }
  return format("{} {{(i32.const {}) (i32.const {}) (i32.const {}) (call $note)}}", sum, offset,
                size, int{write});
}

std::string RandomFunction::load(int depth) {
  const size_t kind = below(5);
  const char* names[] = {"load", "load", "load8_u", "load8_s", "load16_u"};
  const int sizes[] = {4, 4, 1, 1, 2};
  const int offset = static_cast<int>(below(3)) * 4;
  return format("(i32.{} offset={} {})", names[kind], offset,
                address(offset, sizes[kind], false, depth));
}

std::string RandomFunction::loop(int depth) {
  const std::string counter = format("$i{}", counters_.size());
  const bool down = below(4) == 0;
  const std::string start =
      down || below(2) == 0 ? value(static_cast<int>(below(2))) : "(i32.const 0)";
  const std::string end =
      down && below(2) == 0 ? "(i32.const 0)" : value(static_cast<int>(below(2)));
  const std::string size = any({"(i32.const 1)", "(i32.const 1)", "(i32.const 2)", "(i32.const 3)",
                                "(i32.const 4)", get("$m")});
  const std::string relation = down ? any({"ne", "gt_s", "gt_u", "ge_s", "ge_u"})
                                    : any({"ne", "lt_s", "lt_u", "le_s", "le_u"});
  const std::string test = format("(i32.{} {} {})", relation, get(counter), end);
  const std::string step =
      format("(local.set {} (i32.{} {} {}))", counter, down ? "sub" : "add", get(counter), size);
  counters_.push_back(counter);
  std::string body = statements(depth - 1);
  if (below(4) == 0) body += format("(br_if 1 {})", condition(1));
  if (below(3) == 0) body += format("(local.set $u (i32.add (local.get $u) {}))", value(0));
  const std::string after = below(3) == 0 ? format("(local.set $t {})", get(counter)) : "";
  counters_.pop_back();
  const std::string leave = format("(br_if 1 (i32.eqz {}))", test);
  const size_t form = below(3);
  return format("(local.set {} {}) (block {} (loop {{(call $tick)}} {} {} {} {})) {}", counter,
                start, form == 0 ? format("(br_if 0 (i32.eqz {}))", test) : "",
                form == 1 ? leave : "", body, step, form == 1 ? "(br 0)" : "(br_if 0 " + test + ")",
                after);
}

std::string RandomFunction::statement(int depth) {
  const size_t kind = below(depth > 0 ? 14 : 8);
  if (kind >= 10) return loop(depth);
  if (kind >= 8) {
    const std::string test = condition(1);
    const std::string taken = statements(depth - 1);
    return format("(if {} (then {}) (else {}))", test, taken, below(2) ? statement(0) : "");
  }
  if (kind < 2) return format("(drop {})", load(2));
  const std::string number = value(static_cast<int>(below(3)));
  if (kind < 4) return format("(i32.store {} {})", address(0, 4, true, 2), number);
  if (kind < 6) return format("(local.set {} {})", any({"$t", "$u"}), number);
  if (kind == 6 && may_call_) {
    return format("(local.set $t (call $helper (local.get $q) (local.get $p) {} {}))", number,
                  value(0));
  }
  if (below(2) == 0) return "(local.get $p) (local.set $p (local.get $q)) (local.set $q)";
  return format(
      "(local.set $t {}) (memory.fill (local.get $q) {{(i32.const 0) (local.get $t) (i32.const 1) "
      "(call $note)}} (i32.const 1) (local.get $t))",
      number);
}

std::string RandomFunction::statements(int depth) {
  std::string text;
  for (size_t left = 1 + below(2); left > 0; --left) text += statement(depth) + "\n";
  return text;
}

std::string RandomFunction::text(const std::string& name) {
  const std::string move = "(global.set $sp (i32.{} (global.get $sp) (i32.const 32)))";
  const std::string body = statements(may_call_ ? 3 : 1);
  return format(
      "(func {} (param $p i32) (param $q i32) (param $n i32) (param $m i32) (result i32)\n"
      "(local $t i32) (local $u i32) (local $i0 i32) (local $i1 i32) (local $i2 i32)\n{} {} {} "
      "(local.get $t))\n",
      name, format(fmt::runtime(move), "sub"), body, format(fmt::runtime(move), "add"));
}

}  // namespace ferry::test
