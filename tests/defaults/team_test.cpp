// What a program sees of its OpenMP team and control variables, on the device and on a server.
#include <gmock/gmock.h>

#include "tests/end_to_end/harness.hpp"

namespace ferry::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const Words three_workers = {"--place", "cpu", "--workers", "3"};

std::filesystem::path team_program(const std::string& name) {
  return source_path("tests/defaults/programs/" + name);
}

TEST(Team, IsHeldExactlyWhereARegionCanObserveIt) {
  const TestServer server(three_workers);
  const auto module = compile(team_program("teams.c"));
  for (const std::string threads : {"1", "2", "4"}) {
    SCOPED_TRACE(threads + " on the device");
    const Ran here = run_reported({"--threads", threads}, module);
    const Ran there =
        run_always(server.address(), module, {}, {"--threads", threads, "--only", "[hf]*_*:*"});
    EXPECT_THAT(here.out, HasSubstr("held_size() " + threads));
    EXPECT_THAT(here.out, HasSubstr("held_threadprivate() 3540"));
    EXPECT_EQ(there.out, here.out);
    EXPECT_EQ(there.err, "8") << "the sum was not divided among three threads";
    EXPECT_EQ(there.offloaded_calls(), 22);
    EXPECT_EQ(there.fallbacks(), 0);
    for (const FunctionReport& region : there.report.functions) {
      if (region.offloaded_calls == 0) continue;
      const bool is_held =
          region.reason.find("held to the device's " + threads) != std::string::npos;
      EXPECT_EQ(is_held, region.name.starts_with("held_")) << region.name << ": " << region.reason;
    }
  }
}

TEST(Team, ConstructsAPrivateObjectOnceForEachThreadOfTheDevice) {
  const TestServer server(three_workers);
  const auto module = compile(scratch_file("objects.cpp", R"(
    #include <atomic>
    std::atomic<int> made;
    struct Counted { Counted() { ++made; } };
    int cells[60];
    int main() {
      Counted object;
      #pragma omp parallel for private(object)
      for (int i = 0; i < 60; i++) cells[i] = i;
      return made;
    })"));
  const Ran ran = run_always(server.address(), module, {}, {"--threads", "2", "--only", "*:*"});
  EXPECT_EQ(ran.status, 3);
  EXPECT_EQ(ran.offloaded_calls(), 1);
}

TEST(Team, IsHeldWhereARegionAsksWhichPthreadItIs) {
  const TestServer server(three_workers);
  const auto module = compile(scratch_file("owners.c", R"(
    #include <pthread.h>
    pthread_t owners[60];
    int main(void) {
      #pragma omp parallel for
      for (int i = 0; i < 60; i++) owners[i] = pthread_self();
      int threads = 1;
      for (int i = 1; i < 60; i++) threads += owners[i] != owners[i - 1];
      return threads;
    })"));
  const Ran ran = run_always(server.address(), module, {}, {"--threads", "2", "--only", "*:*"});
  EXPECT_EQ(ran.status, 2);
  EXPECT_EQ(ran.offloaded_calls(), 1);
}

Words with_environment(const Words& variables) {
  Words flags = {"--threads", "4"};
  for (const std::string& variable : variables) flags.insert(flags.end(), {"--env", variable});
  return flags;
}

TEST(ControlVariables, FollowTheSpecificationHereAndOnAServer) {
  const TestServer server(three_workers);
  const auto module = compile(team_program("control_variables.c"));
  const std::string scopes = "scopes 00110011 4120 6120 5120 7390 5120 ";
  const std::pair<Words, std::string> cases[] = {
      {{}, "start 4100 4100 limit 64 levels 1\nteams 4 3\n" + scopes + "6 4150\ninactive 0 1 1\n"},
      {{"OMP_THREAD_LIMIT=2", "OMP_DYNAMIC= True ", "OMP_SCHEDULE=guided"},
       "start 4311 4311 limit 2 levels 1\nteams 2 2\n" + scopes + "4 4150\n"},
      {{"OMP_NUM_THREADS=5,2", "OMP_SCHEDULE=nonmonotonic: dynamic, 7"},
       "start 5270 2270 limit 64 levels 1\nteams 5 3\n" + scopes + "6 5150\n"},
      {{"OMP_MAX_ACTIVE_LEVELS=0"}, "start 4100 4100 limit 64 levels 0\nteams 1 1\n"},
  };
  for (const auto& [variables, expected] : cases) {
    Words flags = with_environment(variables);
    const Ran here = run_reported(flags, module);
    EXPECT_THAT(here.out, StartsWith(expected));
    EXPECT_EQ(here.err, "");
    flags.insert(flags.end(), {"--only", "*:*"});
    const Ran there = run_always(server.address(), module, {}, flags);
    EXPECT_EQ(there.out, here.out);
    EXPECT_EQ(there.offloaded_calls(), 7);
    EXPECT_EQ(there.fallbacks(), 0);
  }

  for (const std::string bad : {"OMP_NUM_THREADS=2x", "OMP_NUM_THREADS=0", "OMP_THREAD_LIMIT=-1",
                                "OMP_SCHEDULE=dynamical", "OMP_DYNAMIC=yes", "OMP_STACKSIZE=9T"}) {
    const Ran ran = run_reported(with_environment({bad}), module);
    EXPECT_EQ(ran.out, cases[0].second);
    EXPECT_THAT(ran.err, HasSubstr("ignoring " + bad.substr(0, bad.find('='))));
  }
}

TEST(OrphanedTask, KeepsItsStateForTheCallsInsideIt) {
  const TestServer server(three_workers);
  const auto module = compile(team_program("orphaned_tasks.c"));
  EXPECT_EQ(run_reported({"--threads", "2"}, module).out, "712 201\n");
  const Ran ran = run_always(server.address(), module, {}, {"--threads", "2", "--only", "seen"});
  EXPECT_EQ(ran.out, "712 201\n");
  EXPECT_EQ(ran.offloaded_calls(), 1);
  EXPECT_EQ(ran.fallbacks(), 0);
}

TEST(OrphanedTask, IsClosedWhenTheServerWinsARace) {
  const TestServer server(three_workers);
  const auto module = compile(team_program("orphaned_tasks.c"));
  const Words flags = {"--threads", "2", "--only", "long_task"};
  const Ran sent = run_always(server.address(), module, {"long"}, flags);
  EXPECT_THAT(sent.out, EndsWith(" 712 201\n"));

  Words racing = {"--server", server.address()};
  racing.insert(racing.end(), flags.begin(), flags.end());
  const Ran raced = run_reported(racing, module, {"long"});
  EXPECT_EQ(raced.out, sent.out);
  EXPECT_EQ(std::max(raced["long_task"].offloaded_calls, raced["long_task"].races), 1);
  EXPECT_EQ(raced.fallbacks(), 0);
}

TEST(ControlVariables, GiveEachThreadTheStackThatItAsksFor) {
  const TestServer server(three_workers);
  const auto module = compile_text(R"(
    int main(int argc, char** argv) {
      int total = 0;
      #pragma omp parallel for reduction(+ : total)
      for (int i = 0; i < 8; i++) {
        volatile char bytes[argc * (12 << 20)];
        bytes[0] = i;
        total += bytes[0];
      }
      printf("%d", total);
    })");
  EXPECT_THAT(run_reported(with_environment({}), module).err, HasSubstr("C stack overflow"));
  Words flags = with_environment({"OMP_STACKSIZE=13M"});
  EXPECT_EQ(run_reported(flags, module).out, "28");
  flags.insert(flags.end(), {"--only", "*:*"});
  const Ran there = run_always(server.address(), module, {}, flags);
  EXPECT_EQ(there.out, "28");
  EXPECT_EQ(there.offloaded_calls(), 1);
  EXPECT_THAT(there.report.functions.at(0).reason, Not(HasSubstr("held")));
}

}  // namespace
}  // namespace ferry::test
