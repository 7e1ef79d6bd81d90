// A device of a test's own: a module, an empty cache, and a C compiler that the test can watch.
#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/base/paths.hpp"
#include "tests/support/eventually.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// `work(n)` calls `spin` n times, and gives 1000 n. `forever` does not end, and nothing calls
/// `unused`.
inline constexpr const char* spinner_text = R"((module (memory 1)
  (func $spin (result i32) (local $i i32)
    (loop (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 1000))))
    (local.get $i))
  (func $work (export "work") (param $n i32) (result i32) (local $sum i32)
    (loop (local.set $sum (i32.add (local.get $sum) (call $spin)))
          (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func $forever (export "forever") (loop (drop (call $spin)) (br 0)))
  (func $unused (export "unused") (result i32) (i32.const 123456789))))";

class Device : public testing::Test {
 protected:
  struct Run : Finished {
    nlohmann::json tier;
  };

  Device() { use_compiler(""); }

  /// The compiler logs each call, and runs `script` before gcc unless it is asked for its version.
  void use_compiler(const std::string& script) const {
    write_file(compiler,
               fmt::format("#!/bin/sh\necho \"$*\" >>{}\n[ \"$1\" = --version ] || {{ :\n{}\n}}\n"
                           "exec gcc \"$@\"\n",
                           log.native(), script));
    fs::permissions(compiler, fs::perms::owner_all);
  }

  /// A compiler that starts a child, writes down both ids and ferry-compile's, and never ends.
  void use_stuck_compiler() const {
    use_compiler(fmt::format("sleep 600 &\necho $PPID $$ $! >{0}.new; mv {0}.new {0}; wait",
                             (home / "ids").native()));
  }
  std::vector<pid_t> await_stuck_compiler() const {
    if (!eventually([&] { return fs::exists(home / "ids"); })) fail("no compiler has started");
    std::istringstream ids(read_text(home / "ids"));
    return {std::istream_iterator<pid_t>(ids), {}};
  }
  static bool has_ended(pid_t id) try {
    return read_text(fmt::format("/proc/{}/stat", id)).find(") Z ") != std::string::npos;
  } catch (const Error&) {
    return true;
  }

  /// The calls of the compiler since this was last asked.
  std::string compiler_calls() const {
    std::string calls = fs::exists(log) ? read_text(log) : "";
    fs::remove(log);
    return calls;
  }

  void set(const std::string& name, const std::string& value) { variables[name] = value; }

  Command ferry_command(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), ferry_path);
    Command command{std::move(arguments)};
    for (const auto& [name, value] : variables) command.environment.push_back(name + "=" + value);
    return command;
  }
  Finished ferry(std::vector<std::string> arguments) const {
    return run_process(ferry_command(std::move(arguments)));
  }

  /// Runs `work`, and checks its result unless the run fails.
  Run run(std::vector<std::string> flags = {}, int rounds = 3) const {
    const fs::path report = scratch_path("report.json");
    flags.insert(flags.begin(), {"run", "--report", report, "--invoke", "work"});
    flags.insert(flags.end(), {module, std::to_string(rounds)});
    Run ran{ferry(flags), {}};
    if (ran.status == 0) EXPECT_EQ(ran.out, fmt::format("{}\n", rounds * 1000));
    if (fs::exists(report)) ran.tier = nlohmann::json::parse(read_text(report)).at("tier");
    return ran;
  }

  /// The last of as many brief runs as it takes for `done` to hold of the tier.
  Run run_until(const std::function<bool(const nlohmann::json&)>& done, int rounds = 10'000) const {
    for (int runs = 0; runs < 2000; ++runs) {
      if (Run ran = run({}, rounds); ran.status != 0 || done(ran.tier)) return ran;
    }
    fail("the runs make no progress");
  }

  const fs::path home = scratch_path("").parent_path();
  const fs::path cache = home / "cache";
  const fs::path compiler = home / "cc";
  const fs::path log = home / "calls";
  const fs::path scratch = scratch_path("").parent_path();
  const fs::path module = scratch_file("app.wasm", as_text(assemble(spinner_text)));
  fs::path ferry_path = command_path("ferry");
  std::map<std::string, std::string> variables = {
      {"FERRY_TIER", ""},     {"FERRY_BOUNDS", ""}, {"FERRY_SERVER", ""},   {"FERRY_CACHE", cache},
      {"FERRY_CC", compiler}, {"HOME", home},       {"XDG_CACHE_HOME", ""}, {"TMPDIR", scratch}};
};

}  // namespace ferry::test
