// `ferry` and `ferry run` as a user sees them: flags, output and exit statuses.
#include <fcntl.h>
#include <gmock/gmock.h>

#include <csignal>

#include "common/base/paths.hpp"
#include "tests/support/listener.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string module_of(std::string_view text) {
  return scratch_file("app.wasm", as_text(assemble(text)));
}

const std::string& library() {
  static const std::string path = module_of(R"(
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory 2)
    (global $__stack_pointer (mut i32) (i32.const 4096))
    (data (i32.const 4096) "\08\10\00\00\01\00\00\00!")
    (func (export "numbers") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
      (local.get 0) (local.get 1) (local.get 2) (local.get 3))
    (func (export "others") (param v128 externref) (result v128 externref)
      (local.get 0) (local.get 1))
    (func (export "exit") (param i32) (call $exit (local.get 0)))
    (func $inner (drop (i32.load (i32.const -1))))
    (func $outer (export "crash") (call $inner))
    (func $forever (export "recurse") (call $forever))
    (func $spin (export "spin")
      (drop (call $write (i32.const 1) (i32.const 4096) (i32.const 1) (i32.const 0)))
      (loop (br 0)))
    (func (export "allocate") (loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0))))
      unreachable)
    (func (export "overflow")
      (global.set $__stack_pointer (i32.sub (global.get $__stack_pointer) (i32.const 8192)))))");
  return path;
}

Finished invoke(const std::string& name, const std::vector<std::string>& arguments = {},
                std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), "run");
  flags.insert(flags.end(), {"--invoke", name, library()});
  flags.insert(flags.end(), arguments.begin(), arguments.end());
  return run_ferry(flags);
}

/// It failed with this status and message, and left standard output alone.
auto Fails(int status, const std::string& message) {
  return AllOf(testing::Field("status", &Finished::status, status),
               testing::Field("out", &Finished::out, ""),
               testing::Field("err", &Finished::err, HasSubstr(message)));
}

TEST(Ferry, ListsAndDispatchesItsVerbs) {
  EXPECT_THAT(run_ferry({"--help"}).out, HasSubstr("run "));
  EXPECT_EQ(run_ferry({"--version"}).out, "ferry " FERRY_VERSION "\n");
  EXPECT_THAT(run_ferry({"help", "run"}).out, HasSubstr("--max-memory"));
  EXPECT_THAT(run_ferry({}), Fails(2, "Usage"));
  EXPECT_THAT(run_ferry({"fly"}), Fails(2, "no ferry-fly"));
  EXPECT_THAT(run_ferry({"app.wasm"}), Fails(2, "use `ferry run"));

  const auto copy = scratch_path("ferry");
  std::filesystem::copy(command_path("ferry"), copy);
  std::filesystem::create_symlink("/bin/echo", copy.parent_path() / "ferry-say");
  EXPECT_EQ(output_of({copy, "say", "a  b", "--c"}), "a  b --c\n");
}

TEST(Run, WrongUsageIsStatus2) {
  EXPECT_THAT(run_ferry({"run"}), Fails(2, "name a module"));
  EXPECT_THAT(run_ferry({"run", "--fast", library()}), Fails(2, "unknown option --fast"));
  EXPECT_THAT(run_ferry({"run", library()}),
              Fails(2, "no _start; --invoke can call:\n  numbers ("));
  EXPECT_THAT(invoke("absent"), Fails(2, "no function named absent"));
  EXPECT_THAT(invoke("exit"), Fails(2, "takes 1 argument"));
  const std::vector<std::string> wrong[] = {
      {"--max-memory", "lots"}, {"--max-memory", "-1"},     {"--max-memory", "99999999999999G"},
      {"--max-depth", "0"},     {"--max-stack", "1"},       {"--timeout", "0"},
      {"--timeout", "nan"},     {"--threads", "1000"},      {"--tasks", "random"},
      {"--offload", "maybe"},   {"--offload", "always"},    {"--server", "nowhere"},
      {"--env", "=x"},          {"--connect", "127.0.0.1"}, {"--connect", "127.0.0.1:99999"},
      {"--max-upload", "-5"},   {"--max-undo", "-1"},       {"--server-timeout", "nan"}};
  for (const auto& flag : wrong)
    EXPECT_THAT(invoke("exit", {"0"}, flag), Fails(2, flag[0])) << flag[1];
  EXPECT_THAT(invoke("exit", {"0"}, {"--max-memory", "1.5G"}), Fails(2, "a whole number of bytes"));
}

TEST(Run, AModuleThatCannotLoadIsStatus1) {
  EXPECT_THAT(run_ferry({"run", scratch_path("gone.wasm")}), Fails(1, "gone.wasm: No such file"));
  EXPECT_THAT(run_ferry({"run", scratch_file("cut.wasm", read_text(library()).substr(0, 20))}),
              Fails(1, "cut.wasm: at byte 10 (0xa): unexpected end"));
  const std::string needy = module_of(
      R"((import "env" "read_adc" (func (param i32) (result f32))) (func (export "_start")))");
  EXPECT_THAT(run_ferry({"run", needy}),
              Fails(1, "app.wasm: imports env.read_adc (i32) -> f32, which nothing provides"));
  EXPECT_THAT(invoke("crash", {}, {"--max-memory", "64K"}), Fails(1, "more than --max-memory"));
  EXPECT_THAT(invoke("crash", {}, {"--dir", scratch_path("gone")}), Fails(1, "gone: No such file"));
  EXPECT_THAT(invoke("crash", {}, {"--plugin", scratch_path("gone.so")}), Fails(1, "gone.so"));
  EXPECT_THAT(invoke("crash", {}, {"--plugin", FERRY_BUILD_DIR "/lib/libferry.so"}),
              Fails(1, "is not a plugin"));
  const Listener closed(false);
  EXPECT_THAT(invoke("crash", {}, {"--connect", closed.address()}), Fails(1, "Connection refused"));
}

TEST(Run, ExitsWithTheProgramsStatus) { EXPECT_THAT(invoke("exit", {"42"}), Fails(42, "")); }

TEST(Run, AFailureWithAFileOutOfReachNamesTheFlag) {
  const auto module = compile(scratch_file("open.c", R"(
    #include <stdio.h>
    int main(int argc, char** argv) { return fopen(argv[1], "r") == NULL; })"));
  EXPECT_THAT(run_ferry({"run", module, module}), Fails(1, "would allow it"));
  EXPECT_THAT(
      run_ferry({"run", compile(scratch_file("fail.c", "int main() { return 1; }")), module}),
      Fails(1, "--dir gives it a folder"));
  EXPECT_EQ(run_ferry({"run", module, "absent"}).err, "");
  EXPECT_EQ(run_ferry({"run", "--dir", module.parent_path(), module, module}).status, 0);
}

TEST(Run, AStartFunctionIsEnough) {
  EXPECT_THAT(run_ferry({"run", module_of("(func $top unreachable) (start $top)")}),
              Fails(134, "trap: unreachable\n  in top\n"));
}

TEST(Run, InvokeReadsAndPrintsEveryType) {
  EXPECT_EQ(invoke("numbers", {"-2147483648", "+0x10", "0.1", "-1e300"}).out,
            "-2147483648\n16\n0.1\n-1e+300\n");
  EXPECT_EQ(invoke("numbers", {"4294967295", "010", "-inf", "nan"}).out, "-1\n10\n-inf\nnan\n");
  EXPECT_EQ(invoke("others", {"0x10000000000000002", "null"}).out,
            "0x00000000000000010000000000000002\nnull\n");
  for (const char* text : {"4294967296", "-2147483649", "1.5", "", "12abc", "--1"}) {
    EXPECT_THAT(invoke("exit", {text}), Fails(2, "is not a value of type i32")) << text;
  }
  EXPECT_THAT(invoke("numbers", {"0", "0", "1e39", "0"}), Fails(2, "argument 3"));
}

TEST(Run, ATrapHasACauseAndABacktrace) {
  const Finished finished = invoke("crash");
  EXPECT_EQ(finished.status, 134);
  EXPECT_EQ(finished.err, "ferry: " + library() +
                              ": trap: out of bounds memory access\n  in inner\n  in outer\n");
}

TEST(Run, ATrapNamesTheFlagOfItsLimit) {
  EXPECT_THAT(invoke("recurse", {}, {"--max-depth", "5"}),
              AllOf(Fails(134, "in forever (5 times)"), Fails(134, "--max-depth")));
  EXPECT_THAT(invoke("allocate", {}, {"--max-memory", "1MB"}), Fails(134, "--max-memory"));
  EXPECT_THAT(invoke("overflow"), AllOf(Fails(134, "C stack overflow"), Fails(134, "stack-size")));
  const Finished late = invoke("spin", {}, {"--timeout", "0.05"});
  EXPECT_EQ(late.status, 134);
  EXPECT_THAT(late.err, AllOf(HasSubstr("time limit"), HasSubstr("--timeout")));
}

/// `ferry run` with a report, whose standard output is `output`.
Command reporting(const std::filesystem::path& report, std::vector<std::string> words, int output) {
  words.insert(words.begin(), {command_path("ferry"), "run", "--report", report});
  return {words, {"FERRY_SERVER="}, {{output, STDOUT_FILENO}}, {{RLIMIT_CORE, 0}}};
}

TEST(Run, ASignalEndsItAfterTheReport) {
  for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGXCPU, SIGALRM, SIGUSR1}) {
    // The shell that started the tests may have left it ignored.
    std::signal(number, SIG_DFL);
    Pipe output;
    const auto report = scratch_path("report.json");
    Process process(reporting(report, {"--invoke", "spin", library()}, output.write_end.get()));
    output.write_end = {};
    char started = 0;
    ASSERT_EQ(::read(output.read_end.get(), &started, 1), 1);
    process.signal(number);
    EXPECT_EQ(process.wait(), 128 + number);
    EXPECT_THAT(read_text(report), HasSubstr("\"version\""));
  }
}

TEST(Run, AnOutputThatFailsEndsItAfterTheReport) {
  const Descriptor closed_pipe = Pipe().write_end;
  const Descriptor file(::open(scratch_file("output", "").c_str(), O_WRONLY | O_CLOEXEC));
  constexpr rlim_t size_limit = 1 << 16;
  ASSERT_EQ(::lseek(file.get(), size_limit, SEEK_SET), size_limit);
  const std::vector<std::string> guest_writes{"--invoke", "spin", library()};
  const std::vector<std::string> ferry_writes{"--invoke", "numbers", library(), "1", "2", "3", "4"};
  const auto end_of = [&](std::vector<std::string> words, const Descriptor& output) {
    const auto report = scratch_path("report.json");
    words.insert(words.begin(), "--explain");
    Command command = reporting(report, words, output.get());
    command.descriptors.emplace_back(output.get(), STDERR_FILENO);
    command.limits.emplace_back(RLIMIT_FSIZE, size_limit);
    const int status = Process(command).wait();
    EXPECT_THAT(read_text(report), HasSubstr("\"version\""));
    return status;
  };
  std::signal(SIGXFSZ, SIG_DFL);
  EXPECT_EQ(end_of(guest_writes, closed_pipe), 128 + SIGPIPE);
  EXPECT_EQ(end_of(ferry_writes, closed_pipe), 128 + SIGPIPE);
  EXPECT_EQ(end_of(guest_writes, file), 128 + SIGXFSZ);
}

}  // namespace
}  // namespace ferry::test
