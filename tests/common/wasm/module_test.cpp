// What loading accepts, what it says when it refuses, and how its cost grows.
#include "common/wasm/module.hpp"

#include <gmock/gmock.h>

#include <random>

#include "common/wasm/c_stack.hpp"
#include "common/wasm/limits.hpp"
#include "common/wasm/names.hpp"
#include "common/wasm/null_guard.hpp"
#include "tests/support/tools.hpp"

namespace ferry {
namespace {

using namespace std::string_literals;
using test::leb128;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* sample = R"((module
  (import "env" "log" (func $log (param i32)))
  (memory (export "memory") 1)
  (table 2 funcref)
  (global $__stack_pointer (mut i32) (i32.const 4096))
  (elem (i32.const 0) $log $sum)
  (data (i32.const 8192) "hello")
  (func $sum (export "total") (param $n i32) (result i64) (local $total i64)
    (loop $again
      (local.set $total (i64.add (local.get $total) (i64.load (local.get $n))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 8)))))
    (local.get $total))))";

std::string sized(const std::string& content) { return leb128(content.size()) + content; }

std::string section(char id, const std::string& content) { return id + sized(content); }

std::string repeat(const std::string& piece, size_t count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

const std::string header = "\0asm\1\0\0\0"s;

/// A module of one function of type () -> (), whose code starts with its locals.
std::string with_code(const std::string& code) {
  return header + section(1, "\1\x60\0\0"s) + section(3, "\1\0"s) + section(10, "\1" + sized(code));
}

std::optional<LoadError> error_of(std::span<const uint8_t> bytes) {
  try {
    load_module({bytes.begin(), bytes.end()});
    return std::nullopt;
  } catch (const LoadError& error) {
    return error;
  }
}

std::string refusal(const std::string& bytes) {
  const auto error = error_of(as_bytes(bytes));
  return error ? error->what() : "loaded";
}

std::string refusal_of_text(const std::string& text) {
  const auto module = test::scratch_path("module.wasm");
  test::output_of({"wat2wasm", "--enable-all", "--no-check", test::scratch_file("module.wat", text),
                   "-o", module});
  return refusal(read_text(module));
}

TEST(Module, DescribesWhatItLoaded) {
  const auto module = load_module(test::assemble(sample));
  EXPECT_EQ(module->imported_functions(), 1U);
  EXPECT_EQ(module->import_of(0).name, "log");
  EXPECT_EQ(module->find_export("total", ExternalKind::function), 1U);
  EXPECT_EQ(module->find_export("total", ExternalKind::global), std::nullopt);
  EXPECT_EQ(module->function_name(1), "sum");
  EXPECT_EQ(to_string(module->type_of(1)), "(i32) -> i64");
  EXPECT_EQ(module->local_types(1), (std::vector{ValueType::i32, ValueType::i64}));
  EXPECT_EQ(as_text(module->data[0].bytes), "hello");
}

TEST(Module, FindsACStackThatComesFirst) {
  const auto stack = find_c_stack(*load_module(test::assemble(sample)));
  ASSERT_TRUE(stack);
  EXPECT_EQ(stack->top, 4096U);
  EXPECT_TRUE(stack->exact);
}

/// As LLVM's linker writes a module with a shared memory, whose start function places the data.
std::shared_ptr<const Module> shared_module(uint32_t stack_top, uint32_t data) {
  return load_module(test::assemble(fmt::format(R"((module (memory 2 2 shared)
    (global $__stack_pointer (mut i32) (i32.const {0})) (global $tls (mut i32) (i32.const 0))
    (data $text "hello") (start $place)
    (func $place
      i32.const {1} i32.const {1} global.set $tls i32.const 0 i32.const 5 memory.init $text
      i32.const {2} i32.const 0 i32.const 1000 memory.fill)))",
                                                stack_top, data, data + 16)));
}

TEST(Module, FindsTheDataThatAStartFunctionPlaces) {
  const auto data_first = shared_module(65536, 1024);
  EXPECT_EQ(find_c_stack(*data_first).value().low, 1024U + 16 + 1000);
  EXPECT_FALSE(find_c_stack(*data_first).value().exact);
  EXPECT_FALSE(choose_null_guard(*data_first));

  const auto stack_first = shared_module(65536, 65536);
  EXPECT_EQ(find_c_stack(*stack_first).value().low, 0U);
  EXPECT_TRUE(find_c_stack(*stack_first).value().exact);
  EXPECT_TRUE(choose_null_guard(*stack_first));
}

TEST(Module, FoldsArithmeticOnConstants) {
  const auto module = load_module(test::assemble(
      "(module (global i32 (i32.sub (i32.const 1) (i32.mul (i32.const 2) (i32.const 3)))))"));
  EXPECT_EQ(module->globals[0].initial_value(), Value::of(-5));
}

TEST(Module, SurvivesADamagedNameSection) {
  const std::string bytes = with_code("\0\x0b"s) + section(0, sized("name") + "\1\x7f\1");
  EXPECT_EQ(load_module({bytes.begin(), bytes.end()})->function_name(0), "func[0]");
}

TEST(Module, RustNamesAreDemangled) {
  EXPECT_EQ(demangle_rust("_ZN26_$LT$a..B$u20$as$u20$C$GT$3fmt17h0123456789abcdefE"),
            "<a::B as C>::fmt");
  for (const char* name :
       {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.17",
        "app::main::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef (.llvm.17)"}) {
    EXPECT_EQ(demangle_rust(name), "app::main::{{closure}}");
  }
  for (const char* name : {"main", "_ZN3foo3barEv", "_ZN9ab17h0123456789abcdefE"}) {
    EXPECT_EQ(demangle_rust(name), name);
  }
}

TEST(Module, NamesCannotDriveATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xc3\xa9"), "a\\x1b[2J\\x0a\\x9b\xc3\xa9");
}

TEST(Refusal, OfOtherFilesSaysSo) {
  const std::pair<std::string, std::string> files[] = {
      {"", "it is empty"},
      {"(module)", "wat2wasm"},
      {"\xef\xbb\xbf;; A comment.\r\n(module\r\n)", "wat2wasm"},
      {"#include <stdio.h>\n", "ferry cc"},
      {"\177ELF\2\1\1", "native code"},
      {"\x1f\x8b\x08", "gunzip"},
      {"<!DOCTYPE html>", "WebAssembly module"}};
  for (const auto& [bytes, advice] : files) {
    EXPECT_THAT(refusal(bytes),
                AllOf(StartsWith("at byte 0 "), HasSubstr("not a binary"), HasSubstr(advice)));
  }
}

TEST(Refusal, OfACutOffModuleHasAnOffsetBeforeTheCut) {
  const std::vector<uint8_t> bytes = test::assemble(sample);
  size_t loaded = 0;
  for (size_t size = 0; size < bytes.size(); ++size) {
    const auto error = error_of(std::span(bytes).first(size));
    if (!error) {
      ++loaded;
      continue;
    }
    EXPECT_LE(error->offset(), size);
    EXPECT_THAT(error->what(), StartsWith(fmt::format("at byte {} (0x", error->offset())));
  }
  // These cuts leave whole modules: after the header, the types, the imports, the code, the data.
  EXPECT_EQ(loaded, 5U);
}

TEST(Refusal, OfACorruptModuleHasAnOffsetInsideIt) {
  const std::vector<uint8_t> clean = test::assemble(sample);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<uint8_t> bytes = clean;
    for (int i = 0; i <= round % 3; ++i) bytes[random() % bytes.size()] = random();
    if (const auto error = error_of(bytes)) {
      ASSERT_LE(error->offset(), bytes.size()) << error->what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 2500);
}

TEST(Refusal, PointsAtTheFaultyByte) {
  EXPECT_EQ(refusal(with_code("\0\1\xff\x0b"s)), "at byte 24 (0x18): illegal opcode 0xff");
  EXPECT_EQ(refusal(header + "\x2a\0"s), "at byte 8 (0x8): malformed section id 42");
  EXPECT_EQ(refusal(header + section(0, sized("a\xff"))),
            "at byte 12 (0xc): malformed UTF-8 encoding");
  EXPECT_THAT(
      refusal(with_code("\0\x41\0\x42\0\x6a\x1a\x0b"s)),
      AllOf(StartsWith("at byte 27 (0x1b): type mismatch"), HasSubstr("i32.add in func[0]")));
}

TEST(Refusal, NamesALaterProposalAndTheFlagThatTurnsItOff) {
  const auto names = [](const std::string& proposal, const std::string& flag) {
    return AllOf(HasSubstr("uses the " + proposal + " proposal"), HasSubstr("build with " + flag));
  };
  EXPECT_THAT(refusal_of_text("(func (try (do) (catch_all)))"),
              names("legacy exception handling", "-mllvm -wasm-use-legacy-eh=false"));
  EXPECT_THAT(refusal_of_text("(memory i64 1)"), names("memory64", "--target=wasm32"));
  EXPECT_THAT(refusal_of_text("(memory 1) (memory 1)"),
              names("multiple memories", "-mno-multimemory"));
  EXPECT_THAT(refusal(with_code("\0\0\xfd\x80\2\x0b"s)),
              names("relaxed SIMD", "-mno-relaxed-simd"));
  EXPECT_THAT(refusal(header + section(1, "\1\x5f\0"s)), names("garbage collection", "-mno-gc"));
  EXPECT_THAT(refusal(with_code("\0\0\x14\0\x0b"s)), names("typed function references", "-mno-gc"));
  EXPECT_THAT(refusal("\0asm\x0d\0\1\0"s), names("component model", "--target=wasm32-wasip1"));
}

TEST(Refusal, OfMalformedSharingAndCatching) {
  EXPECT_THAT(refusal(header + section(5, "\1\2\1")), HasSubstr("must have maximum"));
  EXPECT_THAT(refusal(header + section(4, "\1\x70\3\1\1")), HasSubstr("tables cannot be shared"));
  EXPECT_THAT(refusal(with_code("\0\xfe\3\1\x0b"s)), HasSubstr("zero byte expected"));
  EXPECT_THAT(refusal(with_code("\0\x1f\x40\1\4\0\x0b\x0b"s)), HasSubstr("malformed catch"));
  EXPECT_THAT(refusal(with_code("\0\x1f\x40\1\2\1\x0b\x0b"s)), HasSubstr("unknown label 1"));
  EXPECT_THAT(refusal_of_text("(memory 1) (func (drop (i32.atomic.load align=1 (i32.const 0))))"),
              HasSubstr("atomic alignment must be natural"));
}

TEST(Limits, AreReachedAndNotPassed) {
  const auto locals = [](size_t count) { return with_code("\1" + leb128(count) + "\x7f\x0b"); };
  const auto blocks = [](size_t count) {
    return with_code('\0' + repeat("\2\x40", count) + repeat("\x0b", count + 1));
  };
  const auto operands = [](size_t count) {
    return with_code('\0' + repeat("\x41\1", count) + repeat("\x1a", count) + "\x0b");
  };
  const auto parameters = [](size_t count) {
    return header + section(1, "\1\x60" + sized(repeat("\x7f", count)) + '\0');
  };
  const auto elements = [](size_t count) {
    return header + section(4, "\1\x70\0"s + leb128(count));
  };
  const auto check = [](const auto& build, size_t limit, const std::string& what) {
    EXPECT_EQ(refusal(build(limit)), "loaded");
    EXPECT_THAT(refusal(build(limit + 1)),
                HasSubstr(fmt::format("too many {}: Ferry's limit is {}", what, limit)));
  };
  check(locals, module_limits::locals, "locals in a function");
  check(blocks, module_limits::nesting, "nested blocks");
  check(operands, module_limits::operand_stack, "operands on the stack");
  check(parameters, module_limits::arity, "parameters");
  check(elements, module_limits::table_elements, "table elements");
}

TEST(Limits, ACountIsCheckedBeforeAnythingIsAllocated) {
  EXPECT_THAT(refusal(header + section(1, leb128(UINT32_MAX))), HasSubstr("cannot fit in 0 bytes"));
}

// Each two-byte call would move 2,000 values, so checking them all would take far more than the
// module's size suggests.
TEST(Limits, KeepValidationLinearInTheSize) {
  const std::string many = sized(repeat("\x7f", 1000));
  const std::string bytes = header + section(1, "\1\x60" + many + many) + section(3, "\1\0"s) +
                            section(10, "\1" + sized("\0\0"s + repeat("\x10\0"s, 5000) + "\x0b"));
  EXPECT_THAT(refusal(bytes), HasSubstr("too many values passed"));
}

TEST(Limits, AdmitAModuleOfTwentyMegabytes) {
  constexpr size_t functions = 20'000;
  const std::string body = sized('\0' + repeat("\x41\1\x41\2\x6a\x1a", 175) + "\x0b");
  const std::string bytes = header + section(1, "\1\x60\0\0"s) +
                            section(3, sized(std::string(functions, '\0'))) +
                            section(10, leb128(functions) + repeat(body, functions));
  ASSERT_GT(bytes.size(), 20U << 20);
  EXPECT_EQ(load_module({bytes.begin(), bytes.end()})->functions.size(), functions);
}

}  // namespace
}  // namespace ferry
