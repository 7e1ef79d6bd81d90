// Projects that know nothing of Ferry, built by their own tools, and the flags that those pass.
#include "common/base/paths.hpp"
#include "tests/platform/platform.hpp"

namespace ferry::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

/// Runs commands in a scratch folder, with the built `ferry` on the path and `$1` naming
/// tests/platform/programs.
Finished run_script(const std::string& commands) {
  const auto folder = scratch_path("project");
  std::filesystem::create_directory(folder);
  return run_process({{"sh", "-ec", R"(cd "$0"; PATH="$2:$PATH"; )" + commands, folder,
                       platform_source(""), command_path("ferry").parent_path()}},
                     std::chrono::minutes(10));
}

std::string output_of_script(const std::string& commands) {
  const Finished finished = run_script(commands);
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  return finished.out;
}

TEST(BuildSystems, AutoconfAndLibtool) {
  EXPECT_THAT(output_of_script(R"(
    cp "$1"/autoconf/* . && autoreconf -i
    ./configure --host=wasm32-wasi CC="ferry cc" AR=llvm-ar-22 RANLIB=llvm-ranlib-22
    make && ferry run app)"),
              AllOf(HasSubstr("for memcpy... yes"), HasSubstr("for strtod... yes"),
                    HasSubstr("for fork... yes"), HasSubstr("for no_such_function... no"),
                    HasSubstr("for cos in -lm... yes"), HasSubstr("in -lpthread... yes"),
                    HasSubstr("size of long... 4"), testing::EndsWith("\n42\n")));
}

TEST(BuildSystems, Meson) {
  EXPECT_THAT(output_of_script(R"(
    meson setup . "$1/meson" --cross-file "$1/meson/ferry.cross"
    ninja -j1 && ferry run app)"),
              AllOf(HasSubstr("strdup true"), HasSubstr("no_such_function false"),
                    testing::EndsWith("\n42\n")));
}

TEST(BuildSystems, CMakeWithThreadsAndASharedLibrary) {
  EXPECT_THAT(output_of_script(R"(
    cmake -G Ninja "$1/cmake" --toolchain "$2/../share/ferry/toolchain.cmake"
    ninja -j1 && cmake --install . --prefix installed
    test -f installed/lib/libpart.so.1 && ferry run installed/bin/app.wasm)"),
              AllOf(HasSubstr("strtod - found"), HasSubstr("no_such_function - not found"),
                    testing::EndsWith("\n42\n")));
}

TEST(BuildSystems, TheFlagsOfAnElfLinkerAreIgnoredAndOthersAreNot) {
  const Finished finished = run_script(R"(
    echo 'int main(void) { return 0; }' > main.c
    ferry cc main.c -Wl,-Bsymbolic-functions,--no-undefined,-z,relro -z now -Wl,-E -rdynamic -pie \
      -Wl,-soname,libx.so,--version-script=map -Wl,--version-script -Wl,map,--hash-style=gnu,-O1 \
      -Wl,--allow-shlib-undefined,-Bstatic -static-libgcc -lm -l pthread -ldl -lrt -lutil -latomic
    ferry run a.out
    ferry cc -Wl,--version
    ferry cc main.c -Wl,--no-such-flag)");
  EXPECT_THAT(finished.out, ContainsRegex("^[A-Za-z ]*LLD 22"));
  EXPECT_THAT(finished.err, HasSubstr("unknown argument: --no-such-flag"));
}

TEST(BuildSystems, ASharedLibraryBringsItsConstructorsAndWhatItNeeds) {
  EXPECT_EQ(output_of_script(R"(
    constructor() { echo "int puts(const char*); __attribute__((constructor)) static void f(void) { puts(\"$1\"); }"; }
    constructor registered > plugin.c
    constructor unwanted > spare.c
    echo 'int base(void) { return 40; }' > base.c
    echo 'int hook(void) { return 1; }' > hook.c
    echo 'int base(void), hook(void); int top(void) { return base() + hook(); }' > top.c
    echo '#include <stdio.h>
          int top(void); int hook(void) { return 2; } int main(void) { printf("%d ", top()); }' > main.c
    : > empty.S
    ferry cc -c base.c spare.c && llvm-ar-22 rcs libbase.a base.o spare.o
    ferry cc -shared plugin.c hook.c empty.S -L. -lbase -lm -o libinner.so.1
    ferry cc -shared top.c libinner.so.1 -Wl,-soname,libtop.so -o libtop.so
    ferry cc -r main.c -o whole.o
    ferry cc whole.o -L. -ltop libinner.so.1 -ltop && ferry run a.out
    ferry cc -shared top.c -lmissing -o libbad.so 2>&1 || true)"),
            "registered\n42 "
            "ferry cc: cannot find the library -lmissing in any folder that -L names\n");
}

TEST(BuildSystems, FilesOfOneNameKeepTheirConstructorsAndALibraryMayBeCalledUtil) {
  EXPECT_EQ(output_of_script(R"sh(
    for name in one two; do
      echo "int puts(const char*); __attribute__((constructor)) static void f(void) { puts(\"$name\"); }" > part.c
      ferry cc -c part.c -o $name.o
    done
    ferry cc -shared one.o two.o -lm -o libutil.so
    echo 'int main(void) { return 0; }' > main.c
    ferry cc main.c -L. -lutil && ferry run a.out | sort)sh"),
            "one\ntwo\n");
}

TEST(Prototypes, SpareAndMissingValuesWorkAsOnLinux) {
  const auto other = scratch_path("other.o");
  output_of({command_path("ferry-cc"), "-DOTHER", "-c", platform_source("prototype_mismatch.c"),
             "-o", other});
  const auto module = platform_module("prototype_mismatch.c", {other});
  EXPECT_EQ(run_on_tier("interpreter", module).out, "hello\nagain\n42 7\n");
}

TEST(Prototypes, ABacktraceStillHasTheRightLines) {
  const auto other = scratch_file("other.c", R"(volatile int cell;
    void crash(double unused, double also_unused) {
      cell = 1;
      *(volatile int*)(cell - 1) = 2;
      cell = 3;
    })");
  const auto module = compile_text("int crash(); int main(void) { crash(); }", {"-g", other});
  EXPECT_THAT(run_on_tier("interpreter", module).err, HasSubstr("other.c:4"));
}

TEST(Prototypes, AValueOfAnotherTypeIsAnErrorBeforeTheProgramRuns) {
  const std::pair<std::string, std::string> cases[] = {
      {"double half(int); int main(void) { return half(4); }", "correct its declaration"},
      {"int half(double); int main(void) { return half(4); }", "correct its declaration"},
      {"double half(); int main(void) { return half(4.0) + half(4); }", "with its parameters"},
      {"int f(); int main(void) { return f(1); } int f(x) double x; { return x; }",
       "with its parameters"}};
  const auto other = scratch_file("half.c", "double half(double x) { return x / 2; }");
  for (const auto& [text, message] : cases) {
    const Finished finished =
        run_ferry({"cc", scratch_file("main.c", text), other, "-o", scratch_path("a.wasm")});
    EXPECT_EQ(finished.status, 1) << text;
    EXPECT_THAT(finished.err, HasSubstr(message)) << text;
  }
}

}  // namespace
}  // namespace ferry::test
