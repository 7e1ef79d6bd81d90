// The lowest page of a module from `ferry cc` traps, wherever it is touched.
#include <gmock/gmock.h>

#include "common/wasm/null_guard.hpp"
#include "tests/end_to_end/harness.hpp"
#include "tests/vm/interpreter/guest.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

const std::filesystem::path& module() {
  static const auto built = compile(source_path("tests/defaults/programs/null_pointer.c"));
  return built;
}

TEST(NullPointer, TrapsOnTheDeviceAndOnTheServer) {
  const TestServer server;
  const Words cases[] = {{"load", "0", "0"},      {"load", "65533", "0"}, {"store", "8", "0"},
                         {"store", "65535", "0"}, {"offset", "0", "0"},   {"fill", "0", "100000"},
                         {"read", "4000", "99"},  {"write", "0", "99"},   {"atomic", "0", "0"},
                         {"known", "0", "0"},     {"each", "0", "100000"}};
  for (const Words& arguments : cases) {
    SCOPED_TRACE(arguments[0] + " at " + arguments[1]);
    const Ran ran = run_always(server.address(), module(), arguments, {"--only", "touch"});
    EXPECT_EQ(ran.status, 134);
    EXPECT_THAT(ran.err, HasSubstr("trap: null pointer"));
    EXPECT_THAT(ran["touch"].reason, HasSubstr("trapped on the server: null pointer"));
  }
}

TEST(NullPointer, LeavesEveryOtherAccessAsItWas) {
  const TestServer server;
  const Words cases[] = {{"load", "65536", "0"},
                         {"offset", "65136", "0"},
                         {"fill", "0", "0"},
                         {"read", "0", "0"},
                         {"write", "0", "0"}};
  for (const Words& arguments : cases) {
    EXPECT_EQ(run_reported({}, module(), arguments).status, 0) << arguments[0];
    const Ran ran =
        run_always(server.address(), module(), arguments, {"--only", "touch", "--sync", "full"});
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_EQ(ran.offloaded_calls(), 1);
  }
  EXPECT_THAT(run_reported({}, module(), {"load", "0xfffffff0", "0"}).err,
              HasSubstr("out of bounds"));
}

TEST(NullPointer, StopsAKernel) {
  const TestServer server({"--place", "opencl"});
  const Words only = {"--only", "touch_in_parallel"};
  const Ran sound = run_always(server.address(), module(), {"parallel", "8388608", "0"}, only);
  ASSERT_EQ(sound.offloaded_calls(), 1);
  const Ran ran = run_always(server.address(), module(), {"parallel", "0", "0"}, only);
  EXPECT_THAT(ran.err, HasSubstr("trap: null pointer"));
  EXPECT_THAT(to_table(sound.report), testing::Not(HasSubstr("not on OpenCL")));
  EXPECT_THAT(to_table(ran.report), HasSubstr("trapped on the server: null pointer"));
}

TEST(NullPointer, IsAnOrdinaryAddressWithoutTheSection) {
  Guest guest(R"((memory 1) (func $f (result i32)
    (i32.store (i32.const 0) (i32.const 7)) (i32.load (i32.const 0))))");
  EXPECT_EQ(guest.call("f"), 7);
  EXPECT_EQ(null_guard_of(*load_module(read_file(source_path("tests/formats/v1/program.wasm")))),
            0);
}

TEST(NullPointer, TakesLittleOfASmallStack) {
  const auto small =
      compile_text("int main() { return *(volatile int*)4092; }", {"-Wl,-z,stack-size=16384"});
  EXPECT_EQ(null_guard_of(*load_module(read_file(small))), 4096);
  EXPECT_THAT(run_reported({}, small).err, HasSubstr("null pointer"));
}

TEST(CStack, OverflowsByAnArrayOfVariableLength) {
  const auto leaf = compile_text(R"(
    __attribute__((noinline)) int first(int n) { volatile char b[n]; b[0] = 1; return b[0]; }
    int main(int argc, char** argv) { return first(atoi(argv[1])) - 1; })");
  EXPECT_EQ(run_reported({}, leaf, {"8000000"}).status, 0);
  for (const char* size : {"8380000", "40000000"}) {
    EXPECT_THAT(run_reported({}, leaf, {size}).err, HasSubstr("C stack overflow")) << size;
  }
}

}  // namespace
}  // namespace ferry::test
