// `ferry cc` as Makefiles and people use a C compiler.
#include "tests/compiler/compiled.hpp"

namespace ferry::test {
namespace {

using testing::IsEmpty;

constexpr std::string_view hello = "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n";

TEST(Driver, LinksObjectsAndStaticLibrariesOfBothLanguages) {
  // Both files have a static `work` and an unnamed critical section, and share a threadprivate.
  const auto library_source = scratch_file("library.cpp", R"(
    extern "C" { int scale = 3; }
    #pragma omp threadprivate(scale)
    static int work(int n) { int sum = 0; for (int i = 0; i < n; i++) sum ^= i * scale; return sum; }
    extern "C" void add(int* total, int n) {
      #pragma omp critical
      *total += work(n);
    })");
  const auto main_source = scratch_file("main.c", R"(
    #include <stdio.h>
    extern int scale;
    #pragma omp threadprivate(scale)
    void add(int* total, int n);
    static int work(int n) { int sum = 0; while (n > 1) n = n % 2 ? 3 * n + 1 : n / 2, sum++; return sum; }
    int main(int argc, char** argv) {
      int total = 0;
      #pragma omp parallel num_threads(2)
      {
        scale = 5;
        add(&total, 3);
        #pragma omp critical
        total += work(argc + 26);
      }
      printf("%d\n", total);
    })");
  const auto object = scratch_path("library.o");
  const auto folder = object.parent_path();
  ASSERT_EQ(run_cc({"-c", library_source, "-o", object}).status, 0);
  output_of({"ar", "rcs", folder / "libwork.a", object});
  const auto module = compile(main_source, {"-L", folder, "-lwork", "-lm", "-pthread", "-s"});
  EXPECT_EQ(output_of_module(module), "252\n");

  std::set<std::string> files;
  for (const FunctionProfile& function : profile_of(module).functions) {
    if (function.name == "work") files.insert(std::filesystem::path(function.file).filename());
  }
  EXPECT_EQ(files, (std::set<std::string>{"library.cpp", "main.c"}));
}

TEST(Driver, TakesTheFlagsOfAMakefileForABoard) {
  const auto source = scratch_file("board.c", R"(
    static int churn(int n) { int x = 1; while (n--) x = x * x + n; return x; }
    int main(int argc, char** argv) { return churn(argc) - 1; })");
  const auto module =
      compile(source, {"-mcpu=cortex-a72", "-m64", "-fcf-protection=full", "-lgcc", "-target",
                       "wasm32-wasi", "-isystem", source.parent_path(),
                       "-Wl,--as-needed,--gc-sections,-s", "-Wl,-rpath", "-Wl,/opt/lib", "-Xlinker",
                       "--start-group", "-lm", "-Wl,--end-group"});
  EXPECT_EQ(output_of_module(module), "");
  const Profile profile = profile_of(module);
  ASSERT_NE(profile.find("churn"), nullptr);
  EXPECT_TRUE(profile.find("churn")->candidate);
}

TEST(Driver, ReadsResponseFiles) {
  const auto source = scratch_file("two words.c", "FIRST SECOND __FERRY__");
  const auto inner = scratch_file("inner.rsp", "'" + source.native() + "'");
  const auto outer = scratch_file(
      "outer.rsp",
      "\xef\xbb\xbf-E -P\r\n\r\n\"-DFIRST=1 + 2\" -DSECOND=\\\"x\\\"\r\n@" + inner.native());
  EXPECT_EQ(run_cc({"@" + outer.native()}).out, "1 + 2 \"x\" 1\n");
  write_file(inner, "@" + outer.native());
  EXPECT_THAT(run_cc({"@" + outer.native()}).err, HasSubstr("does one name itself?"));
}

TEST(Driver, WritesDependenciesBesideTheModule) {
  auto module = build("hello.c", hello, {"-MMD"});
  const std::string target = module.native() + ":";
  EXPECT_THAT(read_text(module.replace_extension("d")),
              testing::AllOf(testing::StartsWith(target), HasSubstr("hello.c")));
}

TEST(Driver, GivesEachLanguageItsOwnStandard) {
  const auto helper = scratch_file("helper.cc", "static_assert(__cplusplus == 202002);\n");
  EXPECT_EQ(output_of_module(build("hello.c", hello, {helper, "-std=c++20", "-std=c11"})),
            "hello\n");
}

TEST(Driver, ReadsStandardInputAndPreprocesses) {
  const Finished finished = run_process({{command_path("ferry-cc"), "-E", "-P", "-x", "c", "-"}},
                                        std::chrono::minutes(1), "__FERRY__ _OPENMP");
  EXPECT_EQ(finished.out, "1 201511\n");
}

TEST(Driver, KeepsDebugSectionsOnlyOnRequest) {
  const auto has_lines = [](const std::vector<std::string>& flags) {
    const auto module = load_module(read_file(build("hello.c", hello, flags)));
    return module->find_custom_section(".debug_line") != nullptr;
  };
  EXPECT_FALSE(has_lines({}));
  EXPECT_TRUE(has_lines({"-g"}));
}

TEST(Driver, DoesNotFallThroughToTheHostsHeaders) {
  EXPECT_THAT(try_compiling("a.c", "#include <execinfo.h>\n").err, HasSubstr("file not found"));
}

TEST(Driver, ExplainsWrongUsage) {
  const auto source = scratch_file("hello.c", hello);
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{}, "no input files"},
      {{source, "-o"}, "-o needs a value"},
      {{source, "-save-temps"}, "-save-temps is not supported"},
      {{source, "-Wl,-z"}, "the linker's -z needs a value"},
      {{source, "--target=aarch64-linux-gnu"}, "the only target is wasm32-wasi"},
      {{"@" + scratch_path("missing.rsp").native()}, "missing.rsp"},
      {{source, "-o", source}, "would overwrite the source"},
      {{"-c", source, source, "-o", scratch_path("a.o")}, "-o names one file"},
      {{scratch_path("missing.c")}, "no such file"},
  };
  for (const auto& [arguments, message] : cases) {
    const Finished finished = run_cc(arguments);
    EXPECT_NE(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
  EXPECT_EQ(read_text(source), hello);
}

TEST(Driver, AFailedLinkNamesTheSymbolAndKeepsTheOldModule) {
  const auto module = scratch_file("app.wasm", "old");
  const Finished finished = run_cc(
      {scratch_file("a.c", "int lost(void); int main(void) { return lost(); }"), "-o", module});
  EXPECT_THAT(finished.err, HasSubstr("undefined symbol: lost"));
  EXPECT_EQ(read_text(module), "old");
}

TEST(Driver, AFullDiskKeepsEveryOldOutput) {
  const TemporaryFolder disk;
  const auto on_small_disk = [&](const std::string& script) {
    return run_process({{"unshare", "--map-root-user", "--mount", "sh", "-c",
                         R"(mount -t tmpfs -o size=1m none "$0" && cd "$0" && )" + script,
                         disk.path(), command_path("ferry"), scratch_file("hello.c", hello)}});
  };
  if (on_small_disk("true").status != 0) GTEST_SKIP() << "this user cannot mount a small disk";
  const Finished finished = on_small_disk(R"(
    "$1" cc "$2" -o whole.wasm || exit
    for name in app.wasm hello.o hello.s list.d report.json; do echo old > $name; done
    cat /dev/zero > ballast 2> /dev/null
    for flags in "-o app.wasm" -c -S "-M -MF list.d" "-o new.wasm"; do
      "$1" cc "$2" $flags && exit
    done
    "$1" run --report report.json whole.wasm > /dev/null && exit
    rm ballast whole.wasm && grep -r . | sort)");
  EXPECT_EQ(finished.out, "app.wasm:old\nhello.o:old\nhello.s:old\nlist.d:old\nreport.json:old\n");
  EXPECT_THAT(finished.err, HasSubstr("app.wasm: No space left"));
}

TEST(Driver, AnOutputKeepsItsLinkAndItsMode) {
  namespace fs = std::filesystem;
  const auto source = scratch_file("hello.c", hello);
  const auto object = scratch_file("hello.o", "old");
  const auto link = scratch_path("link.o");
  fs::permissions(object, fs::perms::owner_all);
  fs::create_symlink(object, link);
  ASSERT_EQ(run_cc({"-c", source, "-o", link, "-Wp,-MMD," + object.native() + ".d"}).status, 0);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(object).permissions(), fs::perms::owner_all);
  EXPECT_EQ(read_text(object).substr(1, 3), "asm");
  EXPECT_THAT(read_text(object.native() + ".d"), testing::StartsWith(link.native() + ":"));
  EXPECT_THAT(run_cc({"-S", source, "-o", "/dev/stdout"}).out, HasSubstr("hello"));
  EXPECT_EQ(run_cc({source, "-o", "/dev/null"}).status, 0);
}

TEST(Driver, BuildsAReactor) {
  const auto module = build("twice.c", R"(
    #include <ferry.h>
    FERRY_EXPORT("twice") int double_it(int n) { return 2 * n; })",
                            {"-mexec-model=reactor"});
  EXPECT_EQ(run_ferry({"run", "--invoke", "twice", module, "21"}).out, "42\n");
}

TEST(Driver, AProgramWithoutRegionsIsPlainWasi) {
  const auto module = build("plain.c", R"(
    #include <errno.h>
    #include <stdatomic.h>
    #include <stdio.h>
    #include <stdlib.h>
    _Thread_local int own = 4;
    atomic_short shared = 5;
    int main(int argc, char** argv) {
      own += argc, shared *= 3, shared += own;
      strtol("99999999999", NULL, 10);
      printf("%d %d %d\n", own, shared, errno == ERANGE);
    })");
  EXPECT_THAT(imports_of(module, "ferry"), IsEmpty());
  EXPECT_EQ(output_of_module(module), "5 20 1\n");
  EXPECT_THAT(imports_of(compile(source_path("tests/programs/nbody.c"), {"-fno-openmp"}), "ferry"),
              IsEmpty());
}

}  // namespace
}  // namespace ferry::test
