// What C and C++ programs can count on, and how they hear of what they cannot.
#include "tests/compiler/compiled.hpp"

namespace ferry::test {
namespace {

constexpr int trap_status = 134;

TEST(Language, HasClocksSignalsMappingsLongDoublesAndALargeStack) {
  EXPECT_EQ(output_of_module(build("posix.c", R"(
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <time.h>
    static void handle(int number) { printf("signal %d\n", number == SIGINT); }
    int main(void) {
      volatile char large[6 << 20];
      large[0] = 1;
      signal(SIGINT, handle);
      raise(SIGINT);
      char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      printf("%d %d %d %.2Lf\n", large[0], page[9], clock() != -1, strtold("2.5", NULL) * 3);
    })")),
            "signal 1\n1 0 1 7.50\n");
}

TEST(Language, HasWideDivisionAndFormatWhichNeedTheStackProtector) {
  const auto source = scratch_file("wide.cpp", R"(
    #include <cstdio>
    #include <format>
    int main(int argc, char**) {
      const auto wide = static_cast<unsigned __int128>(argc) << 100;
      std::fputs(std::format("{:>4}", static_cast<int>(wide % (999 + argc))).c_str(), stdout);
    })");
  EXPECT_EQ(output_of_module(compile(source, {"-std=c++20", "-fstack-protector-all"})), " 376");
}

TEST(Language, HasMemalign) {
  EXPECT_EQ(output_of_module(build("aligned.cpp", R"(
    #include <cstdio>
    #include <malloc.h>
    int main() {
      void* volatile block = memalign(4096, 10);
      std::printf("%d %zu", block != nullptr, reinterpret_cast<size_t>(block) % 4096);
    })")),
            "1 0");
}

TEST(Language, MainMayReturnNothingOrTakeTheEnvironment) {
  const std::pair<std::string, std::string> cases[] = {
      {"void main(void) { puts(\"none\"); }", "none\n"},
      {"void main(int argc, char** argv) { printf(\"%d\", argc); }", "1"},
      {"int main(int argc, char** argv, char** all) { puts(all[argc - 1]); }", "A=B\n"}};
  for (const auto& [text, output] : cases) {
    const auto module = build("main.c", "#include <stdio.h>\n" + text, {"-w", "-g"});
    EXPECT_EQ(output_of_module(module, {"--env", "A=B"}), output);
    const Profile profile = profile_of(module);
    ASSERT_NE(profile.find("main"), nullptr) << text;
    EXPECT_FALSE(profile.find("main")->offloadable);
  }
}

TEST(Language, JoinsCommonVariables) {
  const auto other = scratch_file("other.c", "int total; void add(void) { total += 2; }");
  EXPECT_EQ(output_of_module(build("common.c", R"(
    #include <stdio.h>
    int total;
    void add(void);
    int main(void) { total = 1, add(), printf("%d", total); })",
                                   {other, "-fcommon"})),
            "3");
}

TEST(Language, CppCanSleep) {
  EXPECT_EQ(output_of_module(build("sleep.cpp", R"(
    #include <cstdio>
    #include <thread>
    int main() {
      using namespace std::chrono;
      const auto start = steady_clock::now();
      std::this_thread::sleep_until(start + 5ms);
      std::this_thread::sleep_for(-1h);
      std::this_thread::sleep_for(0.006s);
      std::printf("%d", steady_clock::now() - start >= 10ms);
    })")),
            "1");
}

TEST(Language, HasFileStreams) {
  const auto file = scratch_file("in.txt", "20 22");
  const auto module = build("files.cpp", R"(
    #include <fstream>
    int main() {
      int first = 0, second = 0;
      std::ifstream("in.txt") >> first >> second;
      std::ofstream("out.txt") << first + second;
    })");
  output_of_module(module, {"--dir", file.parent_path().native() + "::."});
  EXPECT_EQ(read_text(file.parent_path() / "out.txt"), "42");
}

TEST(Language, TheAddedHeadersSuitOldAndNewStandards) {
  const auto source =
      scratch_file("headers.cpp", "#include <fstream>\n#include <mutex>\n#include <thread>\n");
  for (const char* standard : {"-std=c++11", "-std=c++23"}) {
    EXPECT_EQ(run_cc({"-fsyntax-only", "-Wall", "-pedantic", standard, source}).err, "");
  }
}

TEST(Language, OverflowingTheStackIsATrapThatSaysSo) {
  const Finished finished = run_ferry({"run", build("deep.c", R"(
    void descend(volatile char* above) { volatile char frame[100000]; descend(frame); *above = 1; }
    int main(void) { char top; descend(&top); })")});
  EXPECT_EQ(finished.status, trap_status);
  EXPECT_THAT(finished.err, testing::AllOf(HasSubstr("C stack"), HasSubstr("descend")));
}

TEST(Language, ExceptionsAndJumpsNeedNoFlag) {
  const auto jumper = scratch_file("jump.c", R"(
    #include <setjmp.h>
    static jmp_buf place;
    int attempt(void (*work)(void)) { if (setjmp(place)) return 1; work(); return 0; }
    void give_up(void) { longjmp(place, 1); })");
  EXPECT_EQ(output_of_module(build("throw.cpp", R"(
    #include <cstdio>
    #include <string>
    extern "C" { int attempt(void (*)()); void give_up(); }
    int main() {
      try { attempt([] { (void)std::stoi("warm"); }); }
      catch (const std::exception& error) { std::printf("%s %d", error.what(), attempt(give_up)); }
    })",
                                   {jumper})),
            "stoi: no conversion 1");
}

TEST(Language, SetjmpInAHandlerIsAnErrorThatSaysWhatToDo) {
  EXPECT_THAT(try_compiling("a.cpp", R"(#include <csetjmp>
    std::jmp_buf place;
    void f() try { throw 1; } catch (int) { setjmp(place); })")
                  .err,
              HasSubstr("move it to a function"));
}

TEST(Language, ExceptionsCanBeTurnedOff) {
  const auto source = scratch_file("plain.cpp", R"(
    #include <cstdio>
    #include <vector>
    #if defined(__cpp_exceptions) || !defined(__unix__) || defined(__linux__) || defined(__wasi__)
    #error
    #endif
    int main(int argc, char**) { std::printf("%d", std::vector<int>(3, 7).at(argc)); })");
  EXPECT_EQ(output_of_module(compile(source, {"-fno-exceptions"})), "7");
}

}  // namespace
}  // namespace ferry::test
