// `ferry doctor`: tries each part that is installed, and the link to a server.
#include "vm/cli/doctor.hpp"

#include <cstdlib>

#include "common/base/checklist.hpp"
#include "common/base/command_line.hpp"
#include "common/base/paths.hpp"
#include "common/base/process.hpp"
#include "common/protocol/dialer.hpp"
#include "vm/api/tier_binding.hpp"
#include "vm/cli/offload_flags.hpp"
#include "vm/cli/probe.hpp"
#include "vm/offload/client/report.hpp"

namespace ferry::cli {
namespace {

namespace fs = std::filesystem;

/// It takes the pass, both languages' libraries and the OpenMP runtime.
constexpr const char* sample_source = R"(#include <cstdio>
int main() {
  int* total = new int(0);
#pragma omp parallel for
  for (int i = 1; i <= 100; ++i) {
#pragma omp atomic
    *total += i;
  }
  std::printf("%d", *total);
})";

/// What a tool that failed has to say, on one line.
std::string complaint(const Finished& tool) {
  if (tool.err.empty()) return fmt::format("it ended with status {}", tool.status);
  const size_t error = tool.err.find("error");
  const size_t start = error == std::string::npos ? 0 : tool.err.rfind('\n', error) + 1;
  return printable(tool.err.substr(start, tool.err.find('\n', start) - start));
}

void check_compiler(Checklist& list) {
  const fs::path compiler = command_path("ferry-cc");
  if (!fs::exists(compiler)) {
    return list.note("compiler", "not installed", "To compile here, install ferry-tools.");
  }
  const TemporaryFolder folder;
  const fs::path module = folder / "sample.wasm";
  write_file(folder / "sample.cpp", sample_source);
  if (const Finished built = run_process({{compiler, folder / "sample.cpp", "-o", module}});
      built.status != 0) {
    return list.fail("compiler", complaint(built),
                     "It needs Debian's clang-22, lld-22 and libclang-rt-22-dev-wasm32.");
  }
  const Finished ran = run_process(
      {{"/proc/self/exe", "run", "--tier", "interpreter", "--offload", "never", module}});
  if (ran.out != "5050") {
    return list.fail("compiler", "its program does not run: " + complaint(ran),
                     "Install the same version of ferry and ferry-tools.");
  }
  list.pass("compiler", "compiled and ran a C++ program with OpenMP");
}

void check_native_tier(Checklist& list) try {
  if (api::chosen_tier({}) == TierMode::interpreter) {
    return list.note("native", "not tried, as FERRY_TIER chooses the interpreter",
                     "Unset FERRY_TIER to run programs as native code.");
  }
  fs::path compiler;
  try {
    compiler = CompileSetup::find(Target{}.architecture).compiler;
  } catch (const Error& error) {
    return list.note(
        "native", error.what(),
        "Programs are interpreted, unless --native or --native-from-server gives code.");
  }
  // An empty cache makes the compiler run, and leaves the user's cache alone.
  const TemporaryFolder empty(find_scratch_parent());
  ProgramOptions options;
  options.tier = TierMode::native;
  options.cache = empty.path();
  if (const TierReport tier = probe_tier(options); tier.ran != "native") throw Error(tier.reason);
  list.pass("native", fmt::format("{} compiled a function, and it ran", compiler.native()));

  const fs::path cache = PackCache::default_folder();
  try {
    PackCache::check_folder(cache);
    list.pass("cache", fmt::format("native code is kept in {}", cache.native()));
  } catch (const Error& error) {
    list.note("cache", error.what(), "Each run compiles anew. FERRY_CACHE names another folder.");
  }
} catch (const Error& error) {
  list.fail("native", error.what(),
            "Programs are interpreted. Install gcc, or set FERRY_CC to a gcc or clang that works.");
}

void check_own_server(Checklist& list) {
  const fs::path server = command_path("ferry-serve");
  if (!fs::exists(server)) {
    return list.note("server", "not installed",
                     "To serve here, or to check OpenCL devices, install ferry-server.");
  }
  // An empty cache makes the server use its C compiler, and leaves the user's cache alone.
  const TemporaryFolder state;
  ::setenv("FERRY_STATE", state.path().c_str(), 1);
  OffloadOptions options;
  options.server = "local";
  if (const Probe result = probe(options); result.problem.empty()) {
    list.pass("server", "a private server compiled a function and ran it");
  } else {
    list.fail("server", result.problem,
              "It needs clang-19, or FERRY_CC set to another clang or gcc; "
              "`ferry serve --log debug` says more.");
  }
  if (Process({{server, diagnose_flag}}).wait() != 0) list.count_failure();
}

bool accepts_connections(const OffloadOptions& options) try {
  dial(Address::parse(options.server), options.silence, std::atomic(false));
  return true;
} catch (const Error&) {
  return false;
}

const char* advice_on(const Probe& result, const OffloadOptions& options) {
  if (result.admitted) {
    return "The link works, but the server cannot run calls: run `ferry doctor` there, and read "
           "its log.";
  }
  const auto mentions = [&](const char* word) {
    return result.problem.find(word) != std::string::npos;
  };
  if (mentions("clear text")) {
    return "On the server, `ferry serve --init` or `ferry serve add-token NAME` prints the token "
           "and "
           "fingerprint to give.";
  }
  if (!accepts_connections(options)) {
    return "Check the name, the port and any firewall. The server must be running, and for other "
           "machines with --listen 0.0.0.0:PORT.";
  }
  if (mentions("token") || mentions("certificate") || mentions("TLS")) {
    return "On a hosted server, `ferry serve add-token NAME` prints the token and fingerprint to "
           "give. Other servers take neither.";
  }
  if (mentions("refused") || mentions("version")) {
    return "The link works. Read the server's log, and compare `ferry --version` on both sides.";
  }
  return "Check that this is the server's --listen port, not its --http port, and read its log.";
}

void check_link(Checklist& list, const OffloadOptions& options) {
  if (options.server.empty() || options.server == "local") {
    return list.note("link", "no server was contacted",
                     "To check one, give --server HOST:PORT or set FERRY_SERVER.");
  }
  const Probe result = probe(options);
  if (!result.problem.empty()) return list.fail("link", result.problem, advice_on(result, options));
  list.pass("link", fmt::format("{} ran the calls, {} TLS; a round trip takes {}", options.server,
                                options.credentials.any() ? "over" : "without",
                                format_seconds(result.round_trip_seconds)));
}

}  // namespace

int doctor(std::vector<std::string> arguments) {
  CLI::App app(
      "Tries native code, the compiler, the server and its OpenCL devices, as far as they are\n"
      "installed here, and the link to a server if one is given.\nEnds with status 1 if something "
      "fails.",
      "ferry doctor");
  OffloadOptions link;
  add_server_flags(app, link);
  add_examples(app, {"ferry doctor",
                     "FERRY_TOKEN=kitchen.9c1f... ferry doctor --server "
                     "gateway:7433 --fingerprint sha256:41d2..."});
  if (!parse(app, std::move(arguments))) return 0;

  Checklist list;
  check_native_tier(list);
  check_compiler(list);
  check_own_server(list);
  check_link(list, link);
  return list.status();
}

}  // namespace ferry::cli
