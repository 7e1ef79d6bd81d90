// The command line of `ferry run`.
#include "vm/cli/run_flags.hpp"

#include <cstdlib>

#include "common/base/command_line.hpp"
#include "common/wasm/openmp_abi.hpp"
#include "vm/api/tier_binding.hpp"
#include "vm/cli/offload_flags.hpp"
#include "vm/runtime/thread.hpp"
#include "vm/wasi/net/policy.hpp"

namespace ferry::cli {
namespace {

constexpr double longest_seconds = 1e9;

/// Every flag takes one value, so that none swallows the module's name.
CLI::Option* add_flag(CLI::App& app, const char* name, const char* value, const std::string& help,
                      const std::function<void(const std::string&)>& use) {
  return app
      .add_option(name, CLI::callback_t([use](const CLI::results_t& values) {
                    for (const std::string& text : values) use(text);
                    return true;
                  }),
                  help)
      ->type_name(value);
}

CLI::Option* repeatable(CLI::Option* option) {
  return option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

SharedFolder parse_folder(const std::string& text) {
  const size_t split = text.find("::");
  if (split == std::string::npos) return {text, text};
  return {text.substr(0, split), text.substr(split + 2)};
}

SharedDevice parse_device(const std::string& text) {
  const size_t split = text.find("::");
  return {text.substr(0, split), split == std::string::npos ? text : text.substr(split + 2)};
}

std::string checked_rule(const std::string& text) try {
  const wasi::NetRule rule(text);
  return text;
} catch (const Error& error) {
  throw CLI::ValidationError("--allow-net", error.what());
}

void set_variable(std::vector<std::string>& environment, const std::string& text) {
  const std::string name = text.substr(0, text.find('='));
  if (name.empty()) throw CLI::ValidationError("--env", "expected NAME=VALUE or NAME");
  std::erase_if(environment, [&](const std::string& old) { return old.starts_with(name + '='); });
  if (name != text) {
    environment.push_back(text);
  } else if (const char* value = std::getenv(name.c_str())) {
    environment.push_back(name + '=' + value);
  }
}

void add_program_flags(CLI::App& app, RunFlags& flags) {
  WasiOptions& wasi = flags.options.wasi;
  repeatable(add_flag(app, "--dir", "HOST[::GUEST]", "Let the program use a folder",
                      [&](auto& text) { wasi.folders.push_back(parse_folder(text)); }));
  repeatable(add_flag(
      app, "--dir-ro", "HOST[::GUEST]", "Let the program read a folder",
      [&](auto& text) { wasi.folders.emplace_back(parse_folder(text)).read_only = true; }));
  repeatable(add_flag(app, "--env", "NAME[=VALUE]", "Set a variable, or pass on one of yours",
                      [&](auto& text) { set_variable(wasi.environment, text); }));
  repeatable(add_flag(
      app, "--connect", "HOST:PORT", "Open a TCP connection for the program; see its FERRY_SOCKETS",
      [&](auto& text) { flags.connections.push_back(parse_address("--connect", text)); }));
  repeatable(add_flag(app, "--allow-net", "HOST:PORT",
                      "Let the program reach or serve an address; * is any port",
                      [&](auto& text) { wasi.allowed_addresses.push_back(checked_rule(text)); }));
  repeatable(add_flag(app, "--device", "PATH[::GUEST]",
                      "Let the program use one file, such as a serial port",
                      [&](auto& text) { wasi.devices.push_back(parse_device(text)); }));
  repeatable(add_flag(app, "--plugin", "LIB.so", "Load host functions",
                      [&](auto& text) { flags.plugins.push_back(text); }));
  add_flag(app, "--invoke", "EXPORT", "Call this function with ARGS, and print its results",
           [&](auto& text) { flags.invoke = text; });
  app.add_option("--threads", flags.options.threads,
                 "Threads for a parallel region on this device (one for each core)")
      ->type_name("N")
      ->transform(number_between(1, omp::max_team_size));
  app.add_option("--tasks", flags.options.tasks, "How OpenMP tasks are scheduled here (hybrid)")
      ->check(CLI::IsMember({"hybrid", "work-first", "breadth-first"}));
}

void add_tier_flags(CLI::App& app, ProgramOptions& options) {
  add_flag(app, "--tier", "auto|interpreter|native",
           "Use native code as it comes (auto), never, or wait for all of it (Env:FERRY_TIER)",
           [&](const std::string& name) {
             options.tier = api::parse_tier(name);
             if (options.tier) return;
             throw CLI::ValidationError("--tier", "expected auto, interpreter or native");
           });
  add_flag(app, "--native", "FILE", "Take native code only from this file of `ferry compile -o`",
           [&](auto& text) { options.native_file = text; })
      ->check(whole_path());
}

void add_limit_flags(CLI::App& app, ProgramOptions& options) {
  const ThreadOptions defaults;
  app.add_option("--max-memory", options.max_memory, "The program's memory (4G)")
      ->type_name("SIZE")
      ->transform(size_between(0, UINT64_MAX));
  app.add_option("--max-depth", options.max_depth,
                 fmt::format("Nested calls ({})", defaults.max_call_depth))
      ->type_name("N")
      ->transform(number_between(1, ThreadOptions::deepest));
  app.add_option("--max-stack", options.max_stack,
                 fmt::format("Locals and operands of all calls ({}M)", defaults.stack_bytes >> 20))
      ->type_name("SIZE")
      ->transform(size_between(page_size, ThreadOptions::largest_stack));
  app.add_option_function<double>(
         "--timeout",
         [&](double seconds) {
           if (!(seconds > 0 && seconds <= longest_seconds)) {
             throw CLI::ValidationError("--timeout", "expected a positive number of seconds");
           }
           options.timeout = std::chrono::nanoseconds(static_cast<int64_t>(seconds * 1e9));
         },
         "Stop the program after this long")
      ->type_name("SECONDS");
}

class Help : public CLI::Formatter {
  std::string make_usage(const CLI::App*, std::string) const override {
    return "Usage: ferry run [OPTIONS] APP.wasm [ARGS...]\n";
  }
};

}  // namespace

std::optional<RunFlags> parse_run_flags(std::vector<std::string> arguments) {
  RunFlags flags;
  CLI::App app("Runs a WebAssembly module.", "ferry run");
  app.formatter(std::make_shared<Help>());
  add_program_flags(app, flags);
  add_tier_flags(*app.add_option_group("Native code"), flags.options);
  add_limit_flags(*app.add_option_group("Limits"), flags.options);
  const auto offload = std::make_shared<OffloadFlags>(app);
  // The module's name ends our flags, and what follows it reaches the program untouched.
  app.prefix_command();
  add_examples(app, {"ferry run app.wasm 1000", "ferry run --server local --explain app.wasm",
                     "ferry run --server 127.0.0.1:7433 --dir . app.wasm input.txt"});
  if (!parse(app, std::move(arguments))) return std::nullopt;
  // The offloader would refuse this too, but not as wrong usage.
  if (const OffloadOptions chosen = offload->options();
      chosen.server.empty() && chosen.mode == OffloadMode::always) {
    throw UsageError("--offload always needs --server HOST:PORT or --server local");
  }
  if (flags.options.tier == TierMode::interpreter && !flags.options.native_file.empty()) {
    throw UsageError("--tier interpreter has no use for --native");
  }

  const std::vector<std::string> rest = app.remaining();
  auto module = rest.begin();
  if (module != rest.end() && *module == "--") {
    ++module;
  } else if (module != rest.end() && module->starts_with('-')) {
    throw UsageError(fmt::format("unknown option {}; see `ferry run --help`", printable(*module)));
  }
  if (module == rest.end()) throw UsageError("name a module to run; see `ferry run --help`");
  flags.module = *module;
  flags.arguments.assign(module + 1, rest.end());

  if (offload->wanted()) flags.options.attach_server(offload->options());
  flags.publish = [offload](const Report& report) { offload->publish(report); };
  return flags;
}

}  // namespace ferry::cli
