// The command line of `ferry run`.
#include "vm/cli/run_flags.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>

#include "vm/cli/offload_flags.hpp"
#include "vm/cli/run.hpp"
#include "vm/interpreter/thread.hpp"
#include "vm/openmp/abi.hpp"

namespace ferry::cli {
namespace {

constexpr uint32_t deepest = 50'000'000;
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

/// A whole number of bytes, with an optional unit such as K, MB or GiB.
CLI::Validator size_between(uint64_t low, uint64_t high) {
  return CLI::Validator(
      [=](std::string& text) {
        if (text.find_first_of("-.,") != text.npos || !CLI::AsSizeValue(false)(text).empty()) {
          return std::string("expected a whole number of bytes, such as 65536, 512K or 64M");
        }
        return CLI::Range(low, high)(text);
      },
      "");
}

SharedFolder parse_folder(const std::string& text) {
  const size_t split = text.find("::");
  if (split == std::string::npos) return {text, text};
  return {text.substr(0, split), text.substr(split + 2)};
}

Address parse_address(const char* flag, const std::string& text) try {
  return Address::parse(text);
} catch (const Error& error) {
  throw CLI::ValidationError(flag, error.what());
}

/// The offloader would refuse these too, but not as wrong usage.
void check_server(const OffloadOptions& options) {
  if (options.server.empty() && options.mode == OffloadMode::always) {
    throw CLI::ValidationError("--offload always needs --server HOST:PORT or --server local");
  }
  if (!options.server.empty() && options.server != "local")
    parse_address("--server", options.server);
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
  repeatable(add_flag(app, "--env", "NAME[=VALUE]", "Set a variable, or pass on one of yours",
                      [&](auto& text) { set_variable(wasi.environment, text); }));
  repeatable(add_flag(
      app, "--connect", "HOST:PORT", "Open a TCP connection for the program; see its FERRY_SOCKETS",
      [&](auto& text) { flags.connections.push_back(parse_address("--connect", text)); }));
  repeatable(add_flag(app, "--plugin", "LIB.so", "Load host functions",
                      [&](auto& text) { flags.plugins.push_back(text); }));
  add_flag(app, "--invoke", "EXPORT", "Call this function with ARGS, and print its results",
           [&](auto& text) { flags.invoke = text; });
  app.add_option("--threads", flags.options.threads,
                 "Threads for a parallel region on this device (one for each core)")
      ->type_name("N")
      ->check(CLI::Range(1U, omp::max_team_size).description(""));
  app.add_option("--tasks", flags.options.tasks, "How OpenMP tasks are scheduled here (hybrid)")
      ->check(CLI::IsMember({"hybrid", "work-first", "breadth-first"}));
}

void add_limit_flags(CLI::App& app, ProgramOptions& options) {
  const ThreadOptions defaults;
  app.add_option("--max-memory", options.max_memory, "The program's memory (4G)")
      ->type_name("SIZE")
      ->transform(size_between(0, UINT64_MAX));
  app.add_option("--max-depth", options.max_depth,
                 fmt::format("Nested calls ({})", defaults.max_call_depth))
      ->type_name("N")
      ->check(CLI::Range(1U, deepest).description(""));
  app.add_option("--max-stack", options.max_stack,
                 fmt::format("Locals and operands of all calls ({}M)", defaults.stack_bytes >> 20))
      ->type_name("SIZE")
      ->transform(size_between(page_size, SIZE_MAX / 2));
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
  CLI::App app("Runs a WebAssembly module.");
  app.formatter(std::make_shared<Help>());
  add_program_flags(app, flags);
  add_limit_flags(*app.add_option_group("Limits"), flags.options);
  const auto offload = std::make_shared<OffloadFlags>(app);
  // The module's name ends our flags, and what follows it reaches the program untouched.
  app.prefix_command();
  try {
    std::ranges::reverse(arguments);
    app.parse(std::move(arguments));
    check_server(offload->options());
  } catch (const CLI::Success& help) {
    app.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see `ferry run --help`", printable(error.what())));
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
