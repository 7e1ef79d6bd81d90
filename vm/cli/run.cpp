// `ferry run`: loads a module, runs it, and says how it ended.
#include "vm/cli/run.hpp"

#include <atomic>
#include <cstdio>
#include <exception>

#include "common/base/usage.hpp"
#include "common/protocol/dialer.hpp"
#include "common/wasm/module.hpp"
#include "vm/cli/run_flags.hpp"
#include "vm/cli/stop_on_signal.hpp"
#include "vm/cli/value_text.hpp"

namespace ferry::cli {
namespace {

/// A call of an export, checked before anything runs.
struct Invocation {
  std::string name;
  const FunctionType* type = nullptr;
  std::vector<Value> arguments;
};

std::string list_functions(const Bytecode& bytecode) {
  constexpr size_t most = 20;
  const std::vector<std::string> names = bytecode.functions();
  std::string text;
  for (size_t i = 0; i < names.size() && i < most; ++i) {
    text +=
        fmt::format("\n  {} {}", printable(names[i]), to_string(*bytecode.function_type(names[i])));
  }
  if (names.size() > most) text += fmt::format("\n  and {} more", names.size() - most);
  return names.empty() ? "it exports no function" : "--invoke can call:" + text;
}

Invocation plan_invocation(const Bytecode& bytecode, const RunFlags& flags) {
  Invocation call{*flags.invoke, bytecode.function_type(*flags.invoke), {}};
  const std::string name = printable(call.name);
  if (call.type == nullptr) {
    throw UsageError(fmt::format("{} exports no function named {}; {}", flags.module, name,
                                 list_functions(bytecode)));
  }
  const std::vector<ValueType>& parameters = call.type->parameters;
  if (flags.arguments.size() != parameters.size()) {
    throw UsageError(fmt::format("{} is {}: it takes {} argument{}, not {}", name,
                                 to_string(*call.type), parameters.size(),
                                 parameters.size() == 1 ? "" : "s", flags.arguments.size()));
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto value = parse_value(parameters[i], flags.arguments[i]);
    if (!value) {
      throw UsageError(fmt::format("argument {} of {}: \"{}\" is not a value of type {}", i + 1,
                                   name, printable(flags.arguments[i]), to_string(parameters[i])));
    }
    call.arguments.push_back(*value);
  }
  return call;
}

int invoke(Program& program, const Invocation& call) {
  const FunctionType& type = *call.type;
  std::vector<Value> results(type.results.size());
  program.invoke(call.name, {type.parameters, type.results}, call.arguments, results);
  for (size_t i = 0; i < results.size(); ++i) {
    std::puts(format_value(type.results[i], results[i]).c_str());
  }
  if (std::fflush(stdout) != 0) fail_errno("cannot print the results");
  return 0;
}

constexpr const char* memory_advice =
    "The program was refused memory: --max-memory sets the limit.\n";

const char* advice_on(const Trapped& trapped) {
  if (trapped.cause == Trap::c_stack_overflow) {
    return "Link with a larger stack, such as -Wl,-z,stack-size=16777216.\n";
  }
  if (trapped.cause == Trap::indirect_call_type_mismatch) {
    return "A function pointer was cast to another type, which WebAssembly does not allow.\n";
  }
  switch (trapped.limit) {
    case Limit::memory:
      return memory_advice;
    case Limit::depth:
      return "Calls nest too deeply: --max-depth sets the limit.\n";
    case Limit::stack:
      return "The frames of the nested calls are too large: --max-stack sets the limit.\n";
    case Limit::time:
      return "The program ran too long: --timeout sets the limit.\n";
    default:
      return "";
  }
}

int execute(Program& program, const std::optional<Invocation>& call, const std::string& module) {
  int status = 0;
  try {
    status = call ? invoke(program, *call) : program.run();
  } catch (const Trapped& trapped) {
    if (trapped.cause != Trap::exit) {
      if (StopOnSignal::received()) return status_trapped;
      fmt::print(stderr, "ferry: {}: trap: {}\n{}{}", module, printable(trapped.what()),
                 trapped.backtrace_text(), advice_on(trapped));
      return status_trapped;
    }
    status = trapped.exit_status;
  }
  if (status != 0 && program.reached_memory_limit()) fmt::print(stderr, "ferry: {}", memory_advice);
  return status;
}

/// Whether Ferry has told the user of something that the program was refused.
constinit std::atomic<bool> gave_hint = false;

/// For a program that has failed, whose own message about a file is seldom clear.
void suggest_a_folder(const RunFlags& flags) {
  if (gave_hint || !flags.options.wasi.folders.empty()) return;
  for (std::error_code ignored; const std::string& argument : flags.arguments) {
    if (!std::filesystem::exists(argument, ignored)) continue;
    return fmt::print(stderr, "ferry: The program cannot reach {}: --dir gives it a folder.\n",
                      printable(argument));
  }
}

Descriptor connect_to(const Address& address) try {
  return dial(address, std::chrono::seconds(10), std::atomic(false)).socket;
} catch (const Error& error) {
  fail("--connect {}: {}", printable(address.text()), error.what());
}

std::unique_ptr<Program> instantiate(const Bytecode& bytecode, const RunFlags& flags) {
  if (bytecode.initial_memory() > flags.options.max_memory) {
    fail("{}: starts with {} KiB of memory, more than --max-memory allows", flags.module,
         bytecode.initial_memory() >> 10);
  }
  Imports imports;
  for (const std::string& plugin : flags.plugins) imports.load_plugin(plugin);

  ProgramOptions options = flags.options;
  options.wasi.hint = [](const std::string& text) {
    gave_hint = true;
    fmt::print(stderr, "ferry: {}\n", text);
  };
  if (!flags.invoke) options.wasi.arguments = flags.arguments;
  options.wasi.arguments.insert(options.wasi.arguments.begin(), flags.module);
  std::vector<Descriptor> sockets;
  for (const Address& address : flags.connections) {
    options.wasi.sockets.push_back(sockets.emplace_back(connect_to(address)).get());
  }
  try {
    return std::make_unique<Program>(bytecode, imports, options);
  } catch (const Error& error) {
    fail("{}: {}", flags.module, error.what());
  }
}

}  // namespace

int run(std::vector<std::string> arguments) {
  const std::optional<RunFlags> flags = parse_run_flags(std::move(arguments));
  if (!flags) return 0;
  const Bytecode bytecode = Bytecode::from_file(flags->module);
  std::optional<Invocation> call;
  if (flags->invoke) {
    call = plan_invocation(bytecode, *flags);
  } else if (!bytecode.is_command()) {
    throw UsageError(fmt::format("{} has no _start; {}", flags->module, list_functions(bytecode)));
  }

  const std::unique_ptr<Program> program = instantiate(bytecode, *flags);
  const StopOnSignal stop(*program);
  int status = 0;
  std::exception_ptr failure;
  try {
    status = execute(*program, call, flags->module);
    if (status != 0 && !StopOnSignal::received()) suggest_a_folder(*flags);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  StopOnSignal::note_end();
  flags->publish(program->detach_server());
  // Only a run that has ended normally waits for its compiler.
  if (failure || status == status_trapped) program->stop();
  program->finish_compiling();
  StopOnSignal::deliver();
  if (failure) std::rethrow_exception(failure);
  return status;
}

}  // namespace ferry::cli
