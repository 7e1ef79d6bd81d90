// ferry-compile: `ferry compile`, and the process that compiles for a running program.
#include <sched.h>

#include <csignal>
#include <thread>

#include "common/base/command_line.hpp"
#include "common/base/file.hpp"
#include "common/base/free_memory.hpp"
#include "common/base/lifeline.hpp"
#include "common/base/sha256.hpp"
#include "common/wasm/limits.hpp"
#include "translator/cli/launcher.hpp"
#include "translator/cli/unit_builder.hpp"
#include "translator/unit_plan.hpp"
#include "vm/pack/pack_cache.hpp"
#include "vm/supply/compile_tools.hpp"

namespace ferry::cli {
namespace {

namespace fs = std::filesystem;

/// The hottest functions come in units this small, so that their code arrives soon.
constexpr size_t hot_unit_bytes = usual_unit_bytes / 4;

/// All that is needed to compile one module's functions.
class Compilation {
 public:
  Compilation(const Module& module, const Target& target, const fs::path& compiler,
              unsigned processors)
      : budget_(CompileBudget::within(free_memory(), processors)),
        compiler_(launched_compiler(compiler, budget_.memory), target),
        calls_(module),
        writer_(module, calls_, target) {}

  Units plan(std::span<const uint32_t> functions, size_t unit_bytes = usual_unit_bytes) const {
    return plan_units(writer_.module(), calls_, functions, unit_bytes);
  }

  /// About as much as each job finishes in one usual unit's time. The run then asks again, with
  /// what it has learned meanwhile.
  Units plan_some(const std::vector<uint32_t>& hot, const std::vector<uint32_t>& others) const {
    std::vector<uint32_t> wanted = hot;
    wanted.insert(wanted.end(), others.begin(), others.end());
    const size_t unit_bytes = hot.empty() ? usual_unit_bytes : hot_unit_bytes;
    Units units = plan(wanted, unit_bytes);
    units.resize(std::min(units.size(), budget_.jobs * usual_unit_bytes / unit_bytes));
    std::erase_if(units, [&](const std::vector<uint32_t>& unit) {
      return !hot.empty() && std::ranges::count(hot, unit.front()) == 0;
    });
    return units;
  }

  void build(const Units& units, const fs::path& scratch, UnitBuilder::Output output) const {
    UnitBuilder(writer_, compiler_, scratch, std::move(output)).build(units, budget_.jobs);
  }

 private:
  CompileBudget budget_;
  CCompiler compiler_;
  ir::CallGraph calls_;
  UnitWriter writer_;
};

void print_bytes(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0) {
    fail_errno("cannot hand over the code");
  }
}

/// See compile_request.
void compile_for_run(std::string_view priority, const fs::path& compiler, const fs::path& scratch) {
  hold_lifeline();
  unsigned processors = usable_processors();
  if (priority == compile_request::background) {
    if (const sched_param none{}; ::sched_setscheduler(0, SCHED_IDLE, &none) != 0) {
      ::setpriority(PRIO_PROCESS, 0, PRIO_MAX);
    }
    --processors;
  }
  const std::vector<uint8_t> request =
      read_file(fmt::format("/proc/self/fd/{}", compile_request::descriptor));
  std::string_view rest = as_text(request);
  const PackCodec codec = PackCodec::take_header(rest);
  if (codec.header().build != build_identity()) {
    fail("ferry-compile is of Ferry {}, and the program uses {}; install one version",
         build_identity(), codec.header().build);
  }
  const std::vector<uint32_t> hot = codec.take(rest).value_or(PackRecord{}).functions;
  const std::vector<uint32_t> others = codec.take(rest).value_or(PackRecord{}).functions;

  const auto module = reload_module(read_file("/proc/self/fd/0"));
  const Compilation compilation(*module, codec.header().target, compiler, processors);
  print_bytes(codec.header_bytes());
  compilation.build(priority == compile_request::all ? compilation.plan(others)
                                                     : compilation.plan_some(hot, others),
                    scratch, [&](const PackRecord& record) { print_bytes(codec.encode(record)); });
}

/// Compiles the module's functions that are not `done`, and says which stay interpreted.
void compile_rest(const Module& module, const Target& target, const std::vector<bool>& done,
                  const UnitBuilder::Output& output) {
  std::vector<uint32_t> wanted;
  for (uint32_t function = module.imported_functions(); function < done.size(); ++function) {
    if (!done[function]) wanted.push_back(function);
  }
  if (wanted.empty()) return;
  const Compilation compilation(module, target, find_c_compiler(target.architecture),
                                usable_processors());
  const ScratchFolder scratch(find_scratch_parent());
  compilation.build(compilation.plan(wanted), scratch.path(), [&](const PackRecord& record) {
    output(record);
    if (record.kind != PackRecord::Kind::refusal) return;
    fmt::print(stderr, "ferry compile: {} stays interpreted: {}\n",
               module.function_name(record.functions[0]), printable(record.content));
  });
}

void compile_to_file(const Module& module, const PackCodec& codec, const fs::path& file) {
  // A mistake in the name should not show only after minutes of compiling.
  if (!fs::exists(file) && ::access((file.parent_path() / ".").c_str(), W_OK) != 0) {
    fail_errno(file.native());
  }
  // The order in which units are finished must not show in the file.
  std::map<uint32_t, std::string> records;
  compile_rest(module, codec.header().target, std::vector<bool>(module.functions.size()),
               [&](auto& record) { records[record.functions[0]] = codec.encode(record); });
  std::string pack = codec.header_bytes();
  for (const auto& [function, record] : records) pack += record;
  write_file(file, pack);
}

void compile_to_cache(const Module& module, const PackCodec& codec) {
  PackCache cache(PackCache::default_folder(), codec);
  // A refusal does not count, since there may be more memory or a better compiler now.
  std::vector<bool> done(module.functions.size());
  const auto note = [&](const PackRecord& record) {
    for (const uint32_t function : record.functions) {
      if (record.kind == PackRecord::Kind::unit && function < done.size()) done[function] = true;
    }
  };
  const auto is_complete = [&] {
    cache.read_new(note);
    return std::find(done.begin() + module.imported_functions(), done.end(), false) == done.end();
  };
  const auto refuse_cache = [&] {
    fail("the cache cannot be used: {}; set FERRY_CACHE, or give -o FILE", cache.problem());
  };
  while (!is_complete() && !cache.claim()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (is_complete()) return;
  if (!cache.problem().empty()) refuse_cache();
  compile_rest(module, codec.header().target, done, [&](const PackRecord& record) {
    if (!cache.append(record)) refuse_cache();
  });
}

void compile(std::vector<std::string> arguments) {
  using enum Target::Architecture;
  const std::map<std::string, Target::Architecture> architectures = {
      {"amd64", amd64}, {"arm64", arm64}, {"armhf", armhf}};
  CLI::App app(
      "Compiles a module to native code, for this machine's cache or for `ferry run --native`.\n"
      "FERRY_CC names the C compiler, and FERRY_CACHE the cache.",
      "ferry compile");
  std::string path;
  std::string architecture;
  std::string output;
  app.add_option("module", path, "The module")->type_name("APP.wasm")->required();
  CLI::Option* to_file =
      app.add_option("-o,--output", output, "Write code for any processor of the target here")
          ->type_name("FILE")
          ->check(whole_path());
  app.add_option("--target", architecture, "The device's architecture (this machine's)")
      ->check(CLI::IsMember(architectures))
      ->needs(to_file);
  add_examples(app,
               {"ferry compile app.wasm", "ferry compile app.wasm --target arm64 -o app.arm64"});
  if (!parse(app, std::move(arguments))) return;

  if (architecture.empty() && !Target::this_architecture()) {
    fail("Ferry has no native code for this processor");
  }
  Target target;
  if (!architecture.empty()) target.architecture = architectures.at(architecture);
  target.portable = !output.empty();
  target.explicit_bounds = explicit_bounds_asked() || target.architecture == armhf ||
                           (!target.portable && address_space_is_limited());
  if (std::error_code missing; fs::equivalent(path, output, missing)) {
    throw UsageError(fmt::format("-o {} would overwrite the module", output));
  }

  std::shared_ptr<const Module> module;
  try {
    module = load_module(read_file(path, module_limits::bytes));
  } catch (const LoadError& error) {
    fail("{}: {}", path, error.what());
  }
  const PackCodec codec(PackHeader::of(sha256(as_text(module->bytes)), target));
  output.empty() ? compile_to_cache(*module, codec) : compile_to_file(*module, codec, output);
}

}  // namespace
}  // namespace ferry::cli

int main(int count, char** arguments) {
  using namespace ferry;
  const bool for_run = count == 5 && std::string_view(arguments[1]) == compile_request::flag;
  try {
    launch_if_asked(count, arguments);
    // A host that ignores this signal would hide the compilers' exit statuses.
    std::signal(SIGCHLD, SIG_DFL);
    for_run ? cli::compile_for_run(arguments[2], arguments[3], arguments[4])
            : cli::compile({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    if (!for_run) return cli::report_failure("ferry compile", error);
    std::fputs(error.what(), stderr);
    return cli::status_failed;
  }
}
