// Modules from other toolchains run unchanged, and hosts and plugins build against the headers.
#include <gmock/gmock.h>

#include "common/base/paths.hpp"
#include "tests/support/listener.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

const fs::path guests = source_path("tests/vm/cli/guests");
const fs::path build = FERRY_BUILD_DIR;

std::string make(std::vector<std::string> command, const char* name = "app.wasm") {
  const std::string product = scratch_path(name);
  command.insert(command.end(), {"-o", product});
  output_of(command);
  return product;
}

std::string clang(const fs::path& source, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {source.extension() == ".c" ? "clang-19" : "clang++-19",
                               "--target=wasm32-wasi", source});
  return make(flags);
}

/// Each `tour` copies its input to a file and back, and prints what it was given.
void expect_tour(const std::string& module) {
  const fs::path folder = scratch_path("").parent_path();
  const Finished finished = run_process(
      {{command_path("ferry"), "run", "--dir", folder.native() + "::/data", "--env", "NAME=old",
        "--env", "NAME=a=b", "--env", "PASSED", module, "--env", "[x,y]", "", "--", "é"},
       {"FERRY_SERVER=", "PASSED=yes", "HIDDEN=yes"}},
      std::chrono::minutes(1), "some input");
  EXPECT_EQ(finished.out,
            "<--env><[x,y]><><--><é>\nNAME=a=b\nPASSED=yes\nsome input\nconfined\nslept\n");
  EXPECT_EQ(finished.err, "done\n");
  EXPECT_EQ(finished.status, 3);
  EXPECT_EQ(read_text(folder / "copy.txt"), "some input");
}

TEST(Toolchains, ClangC) { expect_tour(clang(guests / "tour.c", {"-O2", "-msimd128"})); }

TEST(Toolchains, ClangCxx) {
  const std::string module = clang(guests / "words.cpp", {"-O1", "-fno-exceptions"});
  EXPECT_EQ(run_ferry({"run", module}, "to be or not to be").out, "be 2\nnot 1\nor 1\nto 2\n");
}

TEST(Toolchains, ClangReactor) {
  const auto source = scratch_file("reactor.c", R"(
    static volatile int base;
    __attribute__((constructor)) static void set_up(void) { base = 40; }
    __attribute__((export_name("add"))) int add(int n) { return base + n; })");
  const std::string module = clang(source, {"-mexec-model=reactor"});
  EXPECT_EQ(run_ferry({"run", "--invoke", "add", module, "2"}).out, "42\n");
}

TEST(Toolchains, EveryImportOfWasiLibcIsProvided) {
  const std::string module = clang(scratch_file("empty.c", "int main(void) { return 0; }"),
                                   {"-Wl,--no-gc-sections,--undefined=__wasi_sock_send"});
  EXPECT_THAT(read_text(module), AllOf(HasSubstr("path_readlink"), HasSubstr("sock_shutdown")));
  const Finished finished = run_ferry({"run", module});
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST(Toolchains, Rust) {
  if (!fs::exists("/usr/lib/rustlib/wasm32-wasi")) GTEST_SKIP() << "needs libstd-rust-dev-wasm32";
  const std::string module =
      make({"/usr/bin/rustc", "--edition=2021", "--target=wasm32-wasi", guests / "tour.rs"});
  expect_tour(module);
  const Finished panicked = run_ferry({"run", module});
  EXPECT_EQ(panicked.status, 134);
  EXPECT_THAT(panicked.err, AllOf(HasSubstr("panicked"), HasSubstr("in tour::main")));
}

TEST(Toolchains, AssemblyScript) {
  const std::string asc = guests / "node_modules/.bin/asc";
  if (!fs::exists(asc)) GTEST_SKIP() << "needs `npm install` in " << guests;
  const std::string plain = make({asc, guests / "primes.ts"});
  EXPECT_EQ(run_ferry({"run", "--invoke", "count", plain, "1000"}).out, "168\n");
  const Finished aborted = run_ferry({"run", "--invoke", "count", plain, "-1"});
  EXPECT_EQ(aborted.status, 134);
  EXPECT_THAT(aborted.err, AllOf(HasSubstr("primes.ts:3:"), HasSubstr("the limit is negative")));

  const std::string command = make({"env", "-C", guests, asc, "hello.ts", "--config",
                                    "node_modules/@assemblyscript/wasi-shim/asconfig.json"});
  EXPECT_EQ(run_ferry({"run", command, "wörld"}).out, "hello wörld: 25\n");
}

TEST(Plugin, TheSensorExamplePublishesAReading) {
  const fs::path zone = scratch_path("thermal_zone0");
  fs::create_directory(zone);
  write_file(zone / "type", "cpu-thermal\n");
  write_file(zone / "temp", "48312\n");
  const Listener listener;
  const Finished finished =
      run_process({{command_path("ferry"), "run", "--plugin", build / "examples/sensor_plugin.so",
                    "--connect", listener.address(), clang(source_path("examples/sensor.c"))},
                   {"FERRY_SERVER=", "SENSOR_FOLDER=" + zone.parent_path().native()}});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(read_to_end(listener.accept()), "cpu-thermal 48.3\n");
}

TEST(Hosts, BuildAgainstAnInstallation) {
  const fs::path prefix = scratch_path("prefix");
  output_of({"cmake", "--install", build, "--prefix", prefix, "--component", "device"});
  const auto host = [&](const char* compiler, const char* standard, const fs::path& source) {
    const std::string lib = prefix / "lib";
    return make({compiler, standard, "-Wall", "-Wpedantic", "-Werror", "-I", prefix / "include",
                 source, "-L", lib, "-Wl,-rpath," + lib, "-lferry"},
                "host");
  };
  const std::string module = scratch_file("app.wasm", as_text(assemble(R"(
    (import "host" "log" (func $log (param i32 i32)))
    (memory 1) (data (i32.const 0) "logged")
    (func (export "_start") (call $log (i32.const 0) (i32.const 6))))")));
  EXPECT_EQ(run_process({{host("gcc", "-std=c99", source_path("examples/embed.c")), module}}).err,
            "logged");

  const auto source = scratch_file("host.cpp", R"(
    #include <cstdio>
    #include <ferry/embed.hpp>
    int main(int, char** argv) {
      ferry::Imports imports;
      imports.define("host", "log", [](ferry::Guest& guest, uint32_t at, uint32_t) {
        std::puts(guest.c_string(at).c_str());
      });
      ferry::Program program(ferry::Bytecode::from_file(argv[1]), imports);
      program.run();
      try {
        program.bytes(1 << 20, 1);
      } catch (const ferry::Trapped&) {
        return ferry::to_json(program.detach_server()).empty();
      }
      return 1;
    })");
  EXPECT_EQ(output_of({host("g++", "-std=c++20", source), module}), "logged\n");
}

}  // namespace
}  // namespace ferry::test
