// ferry calibrate: measures this machine's processors, and trains the model that places loops on
// them.
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "common/base/command_line.hpp"
#include "common/base/paths.hpp"
#include "server/calibrate/findings.hpp"
#include "server/calibrate/survey_runner.hpp"
#include "server/state_folder.hpp"

namespace ferry::calibrate {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_measurement_bytes = 64 << 20;

struct Options {
  fs::path state;
  fs::path from;
  std::vector<fs::path> tests;
  std::vector<std::string> kernels;
  double longest_milliseconds = 12;
  std::vector<std::string> server_flags;

  fs::path file(const char* name) const { return state / "schedule" / name; }
};

std::vector<Measurement> read_measurements(const fs::path& path) {
  const std::vector<uint8_t> bytes = read_file(path, max_measurement_bytes);
  try {
    return schedule::parse_measurements(as_text(bytes));
  } catch (const Error& error) {
    fail("{}: {}", path.native(), error.what());
  }
}

void write_measurements(const fs::path& path, std::span<const Measurement> rows) {
  std::string text = schedule::measurements_header();
  for (const Measurement& row : rows) text += to_csv(row);
  replace_file(path, text);
}

void show_progress(size_t done, size_t total, std::string_view name) {
  constexpr size_t width = 32;
  const bool redraws = ::isatty(STDERR_FILENO) != 0;
  fmt::print(stderr, "[{:<{}}] {:>2}/{} {:<24}{}", std::string(width * done / total, '#'), width,
             done, total, name, redraws && done < total ? '\r' : '\n');
}

std::vector<std::string> corpus_kernels(const Options& options, const fs::path& corpus) {
  const Finished list = run_process({{command_path("ferry"), "run", "--offload", "never", corpus}});
  if (list.status != 0) fail("cannot run the corpus: {}", list.err);
  std::vector<std::string> names;
  std::istringstream words(list.out);
  for (std::string name, family; words >> name >> family;) names.push_back(name);
  for (const std::string& name : options.kernels) {
    if (std::ranges::count(names, name) == 0) {
      fail("there is no kernel {}; `ferry run {}` lists them", name, corpus.native());
    }
  }
  return options.kernels.empty() ? names : options.kernels;
}

/// Goes on from the kernels that an interrupted run has finished.
std::vector<Measurement> measure_corpus(const Options& options) {
  const fs::path corpus = private_path("corpus.wasm");
  const fs::path unfinished = options.file("unfinished.csv");
  const std::vector<std::string> kernels = corpus_kernels(options, corpus);
  std::vector<Measurement> rows;
  if (fs::exists(unfinished)) {
    rows = read_measurements(unfinished);
    fmt::print(stderr, "Resuming from {}; remove it to start afresh.\n", unfinished.native());
  }
  SurveyRunner runner(options.server_flags, options.longest_milliseconds / 1e3);
  for (size_t done = 0; const std::string& name : kernels) {
    show_progress(done++, kernels.size(), name);
    if (std::ranges::count(rows, name, &Measurement::kernel) != 0) continue;
    std::ranges::copy(runner.sweep_passes({name, corpus, {name}, name}), std::back_inserter(rows));
    cases_of(rows);  // Refuses to mix two machines.
    write_measurements(unfinished, rows);
  }
  show_progress(kernels.size(), kernels.size(), "training");
  return rows;
}

void calibrate(const Options& options) {
  fs::create_directories(options.file(""));
  const std::vector<Measurement> rows =
      options.from.empty() ? measure_corpus(options) : read_measurements(options.from);
  const std::vector<Case> cases = cases_of(rows);
  const Training training = train(cases);
  write_measurements(options.file("measurements.csv"), rows);
  replace_file(options.file("model.json"), to_json(training.model));
  if (options.from.empty()) fs::remove(options.file("unfinished.csv"));
  fmt::print("{}\nA server that is started with --state {} will use this model.\n",
             describe_training(cases, training), options.state.native());
}

void test(const Options& options) {
  const std::vector<Case> lessons = cases_of(read_measurements(options.file("measurements.csv")));
  const schedule::Model model = schedule::parse_model(read_text(options.file("model.json")));
  SurveyRunner runner(options.server_flags, options.longest_milliseconds / 1e3);
  std::vector<Measurement> rows;
  for (size_t done = 0; const fs::path& module : options.tests) {
    show_progress(done++, options.tests.size(), module.stem().string());
    const std::string name = module.stem();
    std::ranges::copy(runner.sweep({name, module, {}, "kernel*"}), std::back_inserter(rows));
  }
  show_progress(options.tests.size(), options.tests.size(), "");
  write_measurements(options.file("tests.csv"), rows);
  const std::vector<Case> cases = cases_of(rows);
  if (cases.empty()) fail("no loop of these programs ran on every device");
  if (lessons.empty() || lessons[0].runs.size() != cases[0].runs.size() ||
      model.processors.size() != cases[0].runs.size()) {
    fail("the calibration is of other devices; run `ferry calibrate` again");
  }
  fmt::print("{}", describe_test(lessons, model, cases));
}

int run(int count, char** arguments) {
  Options options;
  CLI::App app("Measures this machine's devices, and trains the model that places loops on them.",
               "ferry calibrate");
  app.add_option("--state", options.state, "The server's state folder (~/.local/state/ferry)")
      ->check(cli::whole_path())
      ->type_name("DIR")
      ->envname("FERRY_STATE");
  CLI::Option* from = app.add_option("--from", options.from, "Train on these measurements instead")
                          ->type_name("CSV");
  app.add_option("--test", options.tests, "Judge the calibration on other programs instead")
      ->type_name("MODULE")
      ->check(CLI::ExistingFile)
      ->excludes(from);
  app.add_option("--kernels", options.kernels,
                 fmt::format("Measure only these kernels of the corpus, at least {}", fold_count))
      ->type_name("NAME")
      ->delimiter(',');
  app.add_option("--longest", options.longest_milliseconds,
                 "Try no larger size once a call has taken this long (12)")
      ->type_name("MILLISECONDS")
      ->check(CLI::Range(0.001, 5000.0));
  for (const std::string flag : {"--cc", "--workers", "--devices", "--cpu-watts", "--gpu-watts"}) {
    const auto pass_on = [&options, flag](const std::string& value) {
      options.server_flags.insert(options.server_flags.end(), {flag, value});
    };
    app.add_option_function<std::string>(flag, pass_on, "As for `ferry serve`");
  }
  cli::add_examples(app,
                    {"ferry calibrate", "sudo -u ferry ferry calibrate --state /var/lib/ferry"});
  if (!cli::parse(app, {arguments + 1, arguments + count})) return 0;
  if (options.state.empty()) options.state = default_state();
  check_state(options.state);
  // These are for a hosted server, and would reach the private one and its programs.
  for (const char* name : {"FERRY_CA", "FERRY_CLUSTER", "FERRY_FINGERPRINT", "FERRY_TOKEN"}) {
    ::unsetenv(name);
  }
  (options.tests.empty() ? calibrate : test)(options);
  if (std::fflush(stdout) != 0) fail_errno("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace ferry::calibrate

int main(int count, char** arguments) try {
  return ferry::calibrate::run(count, arguments);
} catch (const std::exception& error) {
  return ferry::cli::report_failure("ferry calibrate", error);
}
