// `ferry predict`: the command line.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "predictor/commands.hpp"
#include "predictor/simulator.hpp"
#include "vm/support/error.hpp"

namespace ferry::predictor {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

/// A verb that reads traces.
CLI::App& add_verb(CLI::App& app, const char* name, const char* help, Request& request) {
  CLI::App& verb = *app.add_subcommand(name, help);
  verb.add_option("CSV", request.files, "Traces of load, at even steps")->type_name("");
  verb.add_flag("--json", request.json, "Print JSON");
  verb.add_option("--plot", request.plot, "Draw predicted against actual")->type_name("FILE.svg");
  verb.add_option("--column", request.format.column, "The load's heading, or its number from 1")
      ->type_name("COLUMN");
  verb.add_option_function<std::string>(
          "--separator",
          [&](const std::string& text) {
            request.format.separator = text == "tab" ? '\t' : text[0];
          },
          "Between cells, if it is guessed wrongly")
      ->check(CLI::IsMember({",", ";", "|", " ", "tab"}));
  return verb;
}

void add_training_options(CLI::App& verb, Training& training) {
  verb.add_option("--seed", training.seed, "The same seed gives the same model (1)");
  verb.add_option("--steps", training.steps, "Batches to learn from (by the traces' length)")
      ->check(CLI::Range(1, 10'000'000));
  training.progress = [](unsigned step, unsigned steps, double loss) {
    fmt::print(stderr, "step {} of {}: loss {:.4f}\n", step, steps, loss);
  };
  verb.add_flag_callback("-q,--quiet", [&] { training.progress = {}; }, "Show no progress");
}

CLI::App& add_simulate(CLI::App& app, Simulation& simulation) {
  CLI::App& verb = *app.add_subcommand("simulate", "Print a simulated trace of CPU use");
  const std::vector<std::string> names(pattern_names.begin(), pattern_names.end());
  verb.add_option_function<std::string>(
          "PATTERN",
          [&simulation, names](const std::string& name) {
            simulation.pattern =
                static_cast<Pattern>(std::ranges::find(names, name) - names.begin());
          },
          "How the arrival rate changes")
      ->required()
      ->check(CLI::IsMember(names));
  verb.option_defaults()->always_capture_default();
  verb.add_option("--seed", simulation.seed, "The same seed gives the same trace");
  verb.add_option("--runs", simulation.runs, "How often the pattern is run")
      ->check(CLI::Range(1, 1000));
  verb.add_option("--samples", simulation.samples_per_run, "In one run")
      ->check(CLI::Range(2, 10'000));
  verb.add_option("--jobs", simulation.jobs_per_sample,
                  "Served in a full sample; fewer are noisier")
      ->check(CLI::Range(1, 10'000));
  verb.footer("Example: ferry predict simulate peak --runs 10 > peak.csv");
  return verb;
}

int run(int count, char** arguments) {
  Request request;
  Simulation simulation;
  CLI::App app("Forecasts CPU load with TreNet: from 32 samples, the mean and slope of the next 8.",
               "ferry predict");
  app.require_subcommand(1);
  app.footer("Example: ferry predict eval cpu.csv --plot cpu.svg");

  CLI::App& train = add_verb(app, "train", "Train a model on whole traces", request);
  add_training_options(train, request.training);
  train.add_option("-o,--output,--model", request.model, "Where to write it (trenet.model)")
      ->type_name("FILE");
  train.add_flag("--simulated", request.simulated, "Learn from the simulated patterns too");
  train.footer("Example: ferry predict train cpu.csv -o cpu.model");

  CLI::App& eval = add_verb(app, "eval", "Train on the first 70%, and test on the rest", request);
  add_training_options(eval, request.training);
  eval.add_option("--model", request.model, "Test this model, and train none")->type_name("FILE");
  eval.add_flag("--validate", request.validate, "Leave the last 30% unseen, and split the rest");
  eval.footer("Example: ferry predict eval traces/*.csv --json");

  CLI::App& forecast = add_verb(app, "forecast", "Forecast what follows each trace", request);
  forecast.add_option("--model", request.model, "Instead of the one that a server starts from")
      ->type_name("FILE");
  forecast.footer("Example: ferry predict forecast cpu.csv --model cpu.model");

  const CLI::App& simulate_verb = add_simulate(app, simulation);
  try {
    app.parse(count, arguments);
    if (request.files.empty() && !request.simulated && !simulate_verb) {
      throw CLI::RequiredError("CSV");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_status;
  }
  if (train && request.model.empty()) request.model = "trenet.model";
  fmt::print("{}", train      ? train_command(request)
                   : eval     ? eval_command(request)
                   : forecast ? forecast_command(request)
                              : to_csv(simulate(simulation)));
  if (std::fflush(stdout) != 0) fail_errno("cannot write the result");
  return 0;
}

}  // namespace
}  // namespace ferry::predictor

int main(int count, char** arguments) try {
  return ferry::predictor::run(count, arguments);
} catch (const std::exception& error) {
  fmt::print(stderr, "ferry predict: {}\n", error.what());
  return ferry::predictor::failure_status;
}
