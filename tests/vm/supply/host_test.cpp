// Native code in a host's process: through both APIs, and from a server.
#include <sys/wait.h>

#include "common/base/environment.hpp"
#include "ferry/embed.h"
#include "tests/vm/supply/device.hpp"
#include "vm/api/tier_binding.hpp"

namespace ferry::test {
namespace {

/// The device's variables are this process's own.
class Host : public Device {
 protected:
  Host() {
    set("PATH", environment_value("PATH") + ":" + ferry_path.parent_path().native());
    for (const auto& [name, value] : variables) {
      outer_[name] = environment_value(name.c_str());
      ::setenv(name.c_str(), value.c_str(), 1);
    }
  }
  ~Host() override {
    for (const auto& [name, value] : outer_) {
      value.empty() ? ::unsetenv(name.c_str()) : ::setenv(name.c_str(), value.c_str(), 1);
    }
  }

  static bool becomes_native(Program& program) {
    return eventually([&] {
      EXPECT_EQ(program.call<int32_t>("work", 20'000), 20'000'000);
      return program.tier().native_functions == 2;
    });
  }

 private:
  std::map<std::string, std::string> outer_;
};

TEST_F(Host, ARunningProgramGetsCodeAndItsHostIsUndisturbed) {
  const auto descriptors = [] {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
  };
  const auto environment = [] {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
    return entries;
  };
  const auto before = std::pair(descriptors(), environment());
  const Descriptor inheritable(::fcntl(STDERR_FILENO, F_DUPFD, 100));
  use_compiler(fmt::format("[ ! -e /proc/$$/fd/{} ] || exit 1", inheritable.get()));
  for (const sighandler_t handling : {SIG_IGN, SIG_DFL}) {
    fs::remove_all(cache);
    std::signal(SIGCHLD, handling);
    {
      Program program(Bytecode::from_file(module));
      EXPECT_TRUE(becomes_native(program)) << program.tier().reason;
      EXPECT_EQ(program.tier().ran, "mixed");
      EXPECT_EQ(program.tier().source, "compiler");
    }
    EXPECT_EQ(std::signal(SIGCHLD, SIG_DFL), handling);
    EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
  }
  EXPECT_EQ(std::pair(descriptors() - 1, environment()), before);
}

TEST_F(Host, ARunningProgramPicksUpWhatAnotherHasCompiled) {
  Program program(Bytecode::from_file(module));
  ferry({"compile", module});
  compiler_calls();
  EXPECT_TRUE(eventually([&] {
    program.call<int32_t>("work", 20'000);
    return program.tier().source == "cache";
  }));
  EXPECT_EQ(compiler_calls(), "");
}

TEST_F(Host, AStopEndsTheWaitForCodeAndLeavesTheProgramUsable) {
  use_compiler(fmt::format("until [ -e {}/go ]; do sleep 0.01; done", home.native()));
  ProgramOptions options;
  options.tier = TierMode::native;
  Program program(Bytecode::from_file(module), {}, options);
  std::jthread stopper([&] {
    eventually([&] { return fs::exists(log); });
    program.stop();
  });
  EXPECT_THROW(program.call<int32_t>("work", 1), Trapped);
  stopper.join();
  program.resume();
  write_file(home / "go", "");
  EXPECT_EQ(program.call<int32_t>("work", 1), 1000);
  EXPECT_EQ(program.tier().ran, "native");
}

TEST_F(Host, TheCApiChoosesTheTierTheCacheAndAFile) {
  const auto source_with = [&](const std::function<void(ferry_options*)>& choose) {
    ferry_bytecode* bytecode = nullptr;
    ferry_program* program = nullptr;
    ferry_options* options = ferry_options_new();
    choose(options);
    EXPECT_EQ(ferry_bytecode_load_file(module.c_str(), &bytecode), nullptr);
    EXPECT_EQ(ferry_program_new(bytecode, nullptr, options, &program), nullptr);
    ferry_value result = {FERRY_I32, {}};
    EXPECT_EQ(ferry_guest_call(ferry_program_guest(program), "unused", nullptr, 0, &result, 1),
              nullptr);
    ferry_program_finish_compiling(program);
    const char* report = nullptr;
    EXPECT_EQ(ferry_program_detach_server(program, &report), nullptr);
    const std::string source = nlohmann::json::parse(report)["tier"]["source"];
    ferry_program_free(program);
    ferry_options_free(options);
    ferry_bytecode_free(bytecode);
    return source;
  };
  EXPECT_EQ(source_with([&](ferry_options* options) {
              ferry_options_set_tier(options, FERRY_TIER_NATIVE);
              ferry_options_set_cache(options, (home / "own").c_str());
            }),
            "compiler");
  EXPECT_TRUE(fs::exists(home / "own"));
  EXPECT_FALSE(fs::exists(cache));
  ferry({"compile", module, "-o", home / "file"});
  EXPECT_EQ(source_with([&](ferry_options* options) {
              ferry_options_set_native_file(options, (home / "file").c_str());
            }),
            "file");
}

TEST_F(Host, ADeviceWithoutACompilerTakesAServersCodeAndKeepsIt) {
  ferry({"compile", module, "-o", home / "file"});
  const std::string pack = read_text(home / "file");
  const auto with_supply = [&](const std::function<void(CodeSupply&)>& use) {
    ProgramOptions options;
    options.tier = TierMode::native;
    const auto loaded = load_module(read_file(module));
    InstanceOptions guarded;
    guarded.guarded = true;
    Instance instance(loaded, [](const Import&) { return std::nullopt; }, guarded);
    ASSERT_EQ(instance.initialize(), Trap::none);
    api::TierBinding tier(instance, options, api::plan_reservations(*loaded, options));
    use(*tier.supply());
  };
  use_stuck_compiler();
  with_supply([](CodeSupply& supply) { EXPECT_FALSE(supply.wanted_code()); });

  ::setenv("FERRY_CC", "absent", 1);
  with_supply([&](CodeSupply& supply) {
    EXPECT_THAT(supply.wanted_code().value_or(WantedCode{}).functions,
                testing::ElementsAre(0, 1, 2, 3));
    EXPECT_THROW(supply.accept_code(pack.substr(0, pack.size() - 1)), Error);
    supply.expect_code();
    const std::jthread server([&] { supply.accept_code(pack); });
    EXPECT_TRUE(supply.await_code([] { return false; }));
    EXPECT_EQ(supply.source(), "server");
    EXPECT_FALSE(supply.wanted_code());
  });
  EXPECT_EQ(run().tier["ran"], "native");
}

}  // namespace
}  // namespace ferry::test
