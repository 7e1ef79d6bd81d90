#include "server/calibrate/survey_runner.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <thread>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"
#include "common/base/paths.hpp"

namespace ferry::calibrate {
namespace {

using namespace std::chrono_literals;
using schedule::Objective;
using schedule::survey_calls;

constexpr uint64_t first_size = 4096;
constexpr uint64_t last_size = uint64_t{1} << 32;
constexpr uint64_t size_step = 4;
constexpr double around_break_even[] = {0.38, 0.7, 1.4, 2.6};
constexpr uint32_t few_passes = 8;
constexpr uint32_t many_passes = 64;
constexpr double brief_call_seconds = 1.5e-3;
constexpr int too_large = 3;
constexpr int max_attempts = 3;

/// Waits until a file that another process writes is `whole`, and returns its text.
std::string await(const std::filesystem::path& path, Process& writer, auto whole) {
  for (int tries = 0; tries < 60'000 && !writer.wait_for(0ms); ++tries) {
    if (std::string text = read_text(path); whole(text)) return text;
    std::this_thread::sleep_for(1ms);
  }
  fail("the server stopped answering:\n{}", read_text(path.parent_path() / "log"));
}

/// A survey ends each call with an empty line.
size_t count_calls(std::string_view survey) {
  size_t calls = 0;
  for (char last = '\n'; const char next : survey)
    calls += std::exchange(last, next) == '\n' && next == '\n';
  return calls;
}

/// Of a processor's turns, each of `survey_calls` calls. The first call of each is left out, for it
/// finds the loop's pages or wakes the threads. Whatever else the machine does can only add time,
/// so the call at the lower quartile stands for the rest. The spread is the last turn's.
Measurement summarise(std::span<const Measurement> calls) {
  double sum = 0;
  double squares = 0;
  for (const Measurement& call : calls.last(survey_calls - 1)) {
    sum += call.seconds();
    squares += call.seconds() * call.seconds();
  }
  std::vector<Measurement> warm;
  for (size_t call = 0; call < calls.size(); ++call) {
    if (call % survey_calls != 0) warm.push_back(calls[call]);
  }
  std::ranges::sort(warm, {}, &Measurement::seconds);
  Measurement typical = warm[warm.size() / 4];
  const double count = survey_calls - 1;
  typical.spread =
      std::sqrt(std::max(squares - sum * sum / count, 0.0) / (count - 1)) * count / sum;
  return typical;
}

double longest_call(const Case& each) {
  const Measurement slowest = std::ranges::max(each.runs, {}, &Measurement::seconds);
  return slowest.seconds() * slowest.passes;
}

}  // namespace

std::optional<double> break_even(std::vector<Case> cases) {
  const auto size = [](const Case& each) { return static_cast<double>(each.runs[0].size); };
  std::ranges::sort(cases, std::greater(), size);
  const auto change = std::ranges::adjacent_find(
      cases, std::not_equal_to(), [](const Case& each) { return each.best(Objective::time); });
  if (change == cases.end()) return std::nullopt;
  return std::sqrt(size(change[0]) * size(change[1]));
}

SurveyRunner::SurveyRunner(const std::vector<std::string>& server_flags, double longest_seconds)
    : longest_seconds_(longest_seconds) {
  const auto create = [&](const char* name) {
    write_file(folder_ / name, "");
    return Descriptor(::open((folder_ / name).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  };
  const Descriptor output = create("output");
  create("survey");
  const Descriptor log = create("log");
  Command command{{command_path("ferry-serve"), "--listen", "127.0.0.1:0", "--state",
                   folder_ / "state", "--survey", folder_ / "survey", "--place", "auto",
                   "--forecast", "off"}};
  command.arguments.insert(command.arguments.end(), server_flags.begin(), server_flags.end());
  command.descriptors = {{output.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}};
  server_.emplace(command);

  // The survey's first line is the number of processors.
  const auto has_line = [](std::string_view text) { return text.find('\n') != text.npos; };
  const std::string greeting = await(folder_ / "output", *server_, has_line);
  const std::string line = greeting.substr(0, greeting.find('\n'));
  address_ = line.substr(line.rfind(' ') + 1);
  processors_ = std::stoul(await(folder_ / "survey", *server_, has_line));
  if (processors_ < 2) {
    fail(
        "this machine has no GPU that OpenCL can use, so there is nothing to choose between; "
        "`--devices all` also counts OpenCL on the CPU. The server said:\n{}",
        read_text(folder_ / "log"));
  }
}

/// What the server saw of each call. Nothing if the size is too large.
std::optional<std::vector<Measurement>> SurveyRunner::run(const Program& program, uint64_t size,
                                                          size_t calls) {
  Command command{{command_path("ferry"), "run", "--server", address_, "--offload", "always",
                   "--only", program.function, program.module}};
  command.arguments.insert(command.arguments.end(), program.arguments.begin(),
                           program.arguments.end());
  command.arguments.insert(command.arguments.end(), {std::to_string(size), std::to_string(calls)});
  // A driver that crashes takes some calls' lines with it, and is restarted.
  for (int attempt = 1;; ++attempt) {
    write_file(folder_ / "survey", "");
    const Finished finished = run_process(command);
    if (finished.status == too_large) return std::nullopt;
    if (finished.status != 0) {
      fail("{} ended with status {} at size {}:\n{}", program.name, finished.status, size,
           finished.err);
    }
    // The last call's lines may be on their way still. Those of a call that ran locally never come.
    std::string survey;
    for (int tries = 0; tries < 5000; ++tries, std::this_thread::sleep_for(1ms)) {
      if (count_calls(survey = read_text(folder_ / "survey")) == calls) {
        return schedule::parse_measurements(schedule::measurements_header() + survey);
      }
    }
    if (attempt == max_attempts) {
      fail("the server saw {} calls with parallel loops from {}, and not {}:\n{}{}",
           count_calls(survey), program.name, calls, finished.err, read_text(folder_ / "log"));
    }
  }
}

/// A case for each of the program's loops that every processor ran.
std::vector<Case> SurveyRunner::measure(const Program& program, uint64_t size, size_t turns) {
  std::map<std::pair<uint32_t, uint32_t>, std::vector<Measurement>> repeats;
  for (Measurement& row : run(program, size, turns * survey_calls * processors_)
                              .value_or(std::vector<Measurement>())) {
    row.kernel = program.name;
    row.size = size;
    repeats[{row.loop, row.place}].push_back(row);
  }
  std::vector<Measurement> rows;
  for (const auto& [key, some] : repeats) {
    if (some.size() == turns * survey_calls) rows.push_back(summarise(some));
  }
  std::vector<Case> cases = cases_of(rows);
  std::erase_if(cases, [&](const Case& each) { return each.runs.size() != processors_; });
  return cases;
}

std::vector<Measurement> SurveyRunner::sweep(const Program& program) {
  std::vector<Measurement> rows;
  // The program's main loop stands for it.
  std::vector<Case> ladder;
  const auto add = [&](uint64_t size) {
    // Brief calls are over before the program's start has stopped disturbing the machine.
    const bool is_brief = std::ranges::none_of(ladder, [&](const Case& each) {
      return each.runs[0].size < size && longest_call(each) > brief_call_seconds;
    });
    const std::vector<Case> cases = measure(program, size, is_brief ? 3 : 1);
    for (const Case& each : cases) rows.insert(rows.end(), each.runs.begin(), each.runs.end());
    if (cases.empty()) return false;
    ladder.push_back(
        std::ranges::max(cases, {}, [](const Case& each) { return each.facts().operations; }));
    return true;
  };
  for (uint64_t size = first_size; size <= last_size && add(size); size *= size_step) {
    const Measurement slowest = std::ranges::max(ladder.back().runs, {}, &Measurement::seconds);
    if (slowest.seconds() * std::min(slowest.passes, few_passes) > longest_seconds_) break;
  }
  if (const std::optional<double> middle = break_even(ladder)) {
    for (const double factor : around_break_even) add(static_cast<uint64_t>(*middle * factor));
  }
  return rows;
}

std::vector<Measurement> SurveyRunner::sweep_passes(Program kernel) {
  std::vector<Measurement> rows;
  kernel.arguments.emplace_back();
  // A loop that is run once pays for all its transfers. One that is repeated shares them, and some
  // gain from a GPU only after many runs.
  for (const uint32_t passes : {1U, few_passes, many_passes}) {
    kernel.arguments.back() = std::to_string(passes);
    const std::vector<Measurement> some = sweep(kernel);
    rows.insert(rows.end(), some.begin(), some.end());
    if (passes > 1 && break_even(cases_of(some))) break;
  }
  return rows;
}

}  // namespace ferry::calibrate
