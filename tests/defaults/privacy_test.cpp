// What crosses the link of a program's secrets, its arguments and its environment.
#include <gmock/gmock.h>

#include "tests/end_to_end/harness.hpp"
#include "tests/end_to_end/relay.hpp"
#include "vm/offload/sync/byte_set.hpp"

namespace ferry::test {
namespace {

using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;

const std::string secret = "Zq7hXv2LpW9sKd4RtY6uMn3BcE8gJa5F";
const std::string token = "h3Vb8NwQ1xTz6KmC0yLs5GdR9pFj2UeA";

const Words by_default{};
const Words always{"--offload", "always"};
/// This sends every live byte, uncompressed, so it finds a copy wherever it lies.
const Words in_full{"--offload", "always", "--sync", "full"};

struct Overheard : Ran {
  std::string sent;

  /// Whether any eight bytes in a row of `text` went to the server, or four as wide characters.
  bool reveals(const std::string& text) const {
    for (size_t at = 0; at + 8 <= text.size(); ++at) {
      std::string wide;
      for (const char letter : text.substr(at, 4)) wide += std::string{letter, 0, 0, 0};
      if (sent.find(text.substr(at, 8)) != sent.npos || sent.find(wide) != sent.npos) return true;
    }
    return false;
  }
};

/// Runs `ferry run FLAGS COMMAND` through a relay, with the secret on standard input.
Overheard overhear(const TestServer& server, Words flags, const Words& command) {
  Overheard run;
  const auto report = scratch_path("report.json");
  {
    const Relay relay(server.address(),
                      {.overhear = [&](std::string_view bytes) { run.sent += bytes; }});
    flags.insert(flags.begin(), {"run", "--report", report, "--server", relay.address(),
                                 "--server-timeout", "60"});
    flags.insert(flags.end(), command.begin(), command.end());
    static_cast<Finished&>(run) = run_ferry(flags, secret + "\n");
  }
  EXPECT_EQ(run.status, 0) << run.err;
  run.report = read_report(report);
  return run;
}

void expect_offloaded(const Ran& ran, std::string_view function) {
  EXPECT_EQ(ran[function].offloaded_calls, 1) << ran[function].reason;
  EXPECT_EQ(ran.fallbacks(), 0);
}

std::filesystem::path program(const std::string& name) {
  return compile(source_path("tests/defaults/programs/" + name));
}

TEST(PrivateCopies, AreWipedFromTheStackOfAThreadThatEnds) {
  const auto module = compile(scratch_file("stack.c", R"(
    #include <ferry.h>
    #include <pthread.h>
    FERRY_PRIVATE static volatile char key[16];
    static char stack[1 << 16];
    static void* copy(void* result) {
      volatile char local[512];
      for (int i = 0; i < 512; i++) local[i] = key[0];
      return result;
    }
    int main(void) {
      key[0] = 'Z';
      pthread_attr_t attributes;
      pthread_t thread;
      pthread_attr_init(&attributes);
      pthread_attr_setstack(&attributes, stack, sizeof stack);
      if (pthread_create(&thread, &attributes, copy, 0) || pthread_join(thread, 0)) return 2;
      return __builtin_memchr(stack, 'Z', sizeof stack) != 0;
    })"));
  EXPECT_EQ(run_ferry({"run", module}).status, 0);
}

TEST(PrivateCopies, StayOnTheDeviceWhileOtherCallsAreOffloaded) {
  const auto module = program("private_copies.cpp");
  const auto folder = scratch_path("files");
  std::filesystem::create_directory(folder);
  write_file(folder / "secret", secret + "\n");
  const TestServer server;
  const auto run_route = [&](const Words& mode, const char* route) {
    Overheard run =
        overhear(server, mode, {"--only", "walk", "--dir", folder.native() + "::.", module, route});
    expect_offloaded(run, "walk");
    return run;
  };

  const Overheard copied = run_route(in_full, "copied");
  ASSERT_TRUE(copied.reveals(secret)) << "the relay must notice a copy that the program makes";
  ASSERT_TRUE(copied.out.starts_with(secret));
  for (const char* route :
       {"fgets", "fopen", "fdopen", "freopen", "fclose", "setvbuf", "output", "cin", "fstream",
        "temporaries", "stack", "realloc", "free", "getline"}) {
    for (const Words& mode : {in_full, by_default}) {
      SCOPED_TRACE(route + testing::PrintToString(mode));
      const Overheard run = run_route(mode, route);
      EXPECT_THAT(run.out, EndsWith(copied.out));
      EXPECT_FALSE(run.reveals(secret));
    }
  }
  EXPECT_EQ(read_text(folder / "closed"), secret);
}

TEST(PrivateCopies, ThreadsResizeAndFreePrivateBlocks) {
  const Overheard run = overhear(TestServer(), in_full, {program("private_heap.c")});
  EXPECT_EQ(run.out, "0 1953\n");
  expect_offloaded(run, "mix");
  EXPECT_FALSE(run.reveals(secret));
}

TEST(StartStrings, TravelOnlyForACallThatReadsThem) {
  const auto module = program("start_strings.c");
  const TestServer server;
  for (const std::string use : {"argument", "environment", "neither"}) {
    const Words command{"--env", "TOKEN=" + token, module, use, secret};
    Words locally = command;
    locally.insert(locally.begin(), "run");
    const std::string expected = run_ferry(locally).out;
    for (const Words& mode : {in_full, always, by_default}) {
      SCOPED_TRACE(use + testing::PrintToString(mode));
      const Overheard run = overhear(server, mode, command);
      EXPECT_EQ(run.out, expected);
      expect_offloaded(run, "walk");
      if (use != "neither") expect_offloaded(run, "hash");
      EXPECT_EQ(run.reveals(secret), use == "argument");
      EXPECT_EQ(run.reveals(token), use == "environment");
    }
  }
}

TEST(StartStrings, DoNotTravelWithTheNeighboursOfAnOpenClLoopsArrays) {
  const Overheard run =
      overhear(TestServer({"--place", "opencl"}), always,
               {"--env", "TOKEN=" + token, program("start_strings.c"), "loop", secret});
  EXPECT_EQ(run.fallbacks(), 0);
  EXPECT_TRUE(std::ranges::any_of(run.report.functions, &FunctionReport::ran_opencl));
  EXPECT_FALSE(run.reveals(secret));
  EXPECT_FALSE(run.reveals(token));
}

/// Each line of `cases` is a use of the macro, and what the error on that line must say.
void expect_refusals(const char* file, std::string source,
                     const std::vector<std::pair<std::string, std::string>>& cases) {
  source += "#include <ferry.h>\n#line 1\n";
  for (const auto& [use, advice] : cases) source += use + "\n";
  const Finished finished = run_ferry(
      {"cc", "-w", "-ferror-limit=0", "-c", scratch_file(file, source), "-o", scratch_path("a.o")});
  EXPECT_NE(finished.status, 0);
  for (int line = 1; const auto& [use, advice] : cases) {
    EXPECT_THAT(finished.err,
                ContainsRegex(fmt::format("{}:{}:[0-9]+: error: FERRY_PRIVATE[^\n]*{}", file,
                                          line++, advice)))
        << use;
  }
}

TEST(PrivateMacro, IsRefusedInCWhereItWouldProtectNothing) {
  expect_refusals(
      "uses.c", "",
      {{"struct { int rounds; FERRY_PRIVATE char key[32]; } config;", "mark the whole"},
       {"void local(void) { FERRY_PRIVATE char key[32]; }", "make it static"},
       {"void parameter(FERRY_PRIVATE int pin) {}", "pass its address"},
       {"void prototype(FERRY_PRIVATE int pin);", ""},
       {"typedef FERRY_PRIVATE char Key[32];", "is a type"},
       {"struct FERRY_PRIVATE After { int pin; };", "is a type"},
       {"FERRY_PRIVATE struct Before { int pin; };", "protects nothing"},
       {"int cast(int pin) { return (FERRY_PRIVATE int)pin; }", "protects nothing"},
       {"enum { code FERRY_PRIVATE = 1234 };", "is not a variable"},
       {"FERRY_PRIVATE int function(void);", "is not a variable"},
       {"FERRY_PRIVATE char* pointer;", "ferry_keep_private"},
       {"FERRY_PRIVATE union { double d[4]; char* p[2]; } nested[2];", "ferry_keep_private"},
       {"FERRY_PRIVATE static const int folded = 1234;", "at run time"},
       {"char early[4]; extern FERRY_PRIVATE char early[4];", "mark its definition"}});
}

TEST(PrivateMacro, IsRefusedInCppWhereItWouldProtectNothing) {
  expect_refusals(
      "uses.cpp", "#include <string>\n#include <vector>\n",
      {{"FERRY_PRIVATE std::string text;", "ferry_keep_private"},
       {"struct Bytes : std::vector<char> {}; FERRY_PRIVATE Bytes bytes;", "ferry_keep_private"},
       {"extern int other; FERRY_PRIVATE int& reference = other;", "ferry_keep_private"},
       {"template <class T> void f() { FERRY_PRIVATE static T v; } auto g = f<char*>;", "pointer"},
       {"template <class T> FERRY_PRIVATE T each; char* used() { return each<char*>; }", "pointer"},
       {"FERRY_PRIVATE constexpr int folded = 1234;", "at run time"},
       {"struct Lock { FERRY_PRIVATE static const int pin = 1234; };", "at run time"},
       {"struct Key { Key(const char*); char b[9]; }; FERRY_PRIVATE Key key(\"abc\");", "run time"},
       {"int mix(int); void h() { FERRY_PRIVATE static int pin = mix(1234); }", "at run time"},
       {"auto lambda = [] { FERRY_PRIVATE int pin; };", "make it static"},
       {"using Pin = FERRY_PRIVATE int;", ""},
       {"char* made = new FERRY_PRIVATE char[32];", "protects nothing"}});
}

TEST(PrivateMacro, IsRefusedOnAThreadLocalVariable) {
  const Finished finished = run_ferry(
      {"cc", "-c", scratch_file("a.c", "#include <ferry.h>\nFERRY_PRIVATE _Thread_local int pin;"),
       "-o", scratch_path("a.o")});
  EXPECT_NE(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("FERRY_PRIVATE variable 'pin' is thread-local"));
}

TEST(PrivateMacro, ProtectsEveryKindOfStaticVariableThatItAccepts) {
  const auto other = scratch_file("other.c", "#include <ferry.h>\nFERRY_PRIVATE char shared[32];");
  const auto source = scratch_file("kinds.cpp", R"(
    #include <ferry.h>
    #include <string.h>
    #include <unistd.h>
    #define TWICE(a, b) a b
    extern "C" FERRY_PRIVATE char shared[];
    struct Key { Key() { memset(bytes, 1, 32); } char bytes[32]; void (*wipe)(); };
    FERRY_PRIVATE Key made, several[2];
    namespace inner { TWICE(FERRY_PRIVATE, static char zeroed[32] = {0};) }
    struct Holder { FERRY_PRIVATE static char member[32]; };
    char Holder::member[32];
    template <int size> struct Pattern { FERRY_PRIVATE static inline char member[size]; };
    template <int size> char* in_function() { FERRY_PRIVATE static char bytes[size]; return bytes; }
    FERRY_PREFER_SERVER int triple(int x) { return x * 3; }
    int main(int argc, char**) {
      read(0, shared, 32);
      char* places[] = {made.bytes, several[1].bytes, inner::zeroed, Holder::member,
                        Pattern<32>::member, in_function<32>()};
      for (char* place : places) memcpy(place, shared, 32);
      return triple(argc) != 3;
    })");
  const Overheard run = overhear(TestServer(), in_full, {compile(source, {other, "-Werror"})});
  expect_offloaded(run, "triple");
  EXPECT_FALSE(run.reveals(secret));
}

TEST(PrivateMacro, OnADeclarationNeedsItOnTheDefinitionToo) {
  const Finished finished =
      run_ferry({"cc", scratch_file("a.c", "char key[32];"),
                 scratch_file("b.c",
                              "#include <ferry.h>\nextern FERRY_PRIVATE char key[];\n"
                              "int main(void) { return key[0]; }"),
                 "-o", scratch_path("a.wasm")});
  EXPECT_NE(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("'key' is declared FERRY_PRIVATE"));
}

TEST(PrivateMacro, LinksWithNoneOfTheCLibraryAndWithUnusedCodeKept) {
  const auto source = scratch_file("a.c", R"(
    #include <ferry.h>
    FERRY_PRIVATE int total;
    FERRY_EXPORT("add") int add(int number) { return total += number; })");
  for (const Words& flags : {Words{"-nostdlib", "-Wl,--no-entry"},
                             Words{"-mexec-model=reactor", "-Wl,--no-gc-sections"}}) {
    EXPECT_EQ(run_ferry({"run", "--invoke", "add", compile(source, flags), "4"}).out, "4\n");
  }
}

TEST(ByteSet, ErasingLeavesTheBytesOnEitherSide) {
  ByteSet bytes;
  bytes.insert({10, 20});
  bytes.insert({30, 40});
  bytes.erase({15, 35});
  bytes.erase({11, 12});
  for (uint64_t at = 0; at < 50; ++at) {
    EXPECT_EQ(bytes.overlaps({at, at + 1}),
              at == 10 || (at >= 12 && at < 15) || (at >= 35 && at < 40))
        << at;
  }
}

}  // namespace
}  // namespace ferry::test
