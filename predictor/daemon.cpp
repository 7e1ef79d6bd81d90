// ferry-predictor: answers the front door with TreNet's forecasts, and learns from its samples.
// Only the front door starts it, with the file in which to keep the model.
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <utility>

#include "predictor/messages.hpp"
#include "predictor/model_file.hpp"
#include "predictor/training.hpp"
#include "vm/support/error.hpp"

namespace ferry::predictor {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// The part of a core for all that the process does once it has loaded. Learning gets what
/// forecasting leaves.
constexpr double budget = 0.02;
/// Unused time is not saved up beyond this many seconds.
constexpr double most_credit = 0.01;
constexpr uint64_t lessons_between_saves = 200;

TreNet resume(const std::filesystem::path& path) {
  try {
    if (std::filesystem::exists(path)) return load_model(path);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ferry-predictor: starting afresh: {}\n", error.what());
  }
  return load_model(starter_model());
}

/// Keeps the process's use of the CPU within the budget.
class Allowance {
 public:
  bool left() {
    const Clock::time_point now = Clock::now();
    const std::clock_t used = std::clock();
    credit_ += budget * Seconds(now - std::exchange(time_, now)).count() -
               static_cast<double>(used - std::exchange(used_, used)) / CLOCKS_PER_SEC;
    credit_ = std::min(credit_, most_credit);
    return credit_ > 0;
  }

 private:
  Clock::time_point time_ = Clock::now();
  std::clock_t used_ = std::clock();
  double credit_ = 0;
};

void serve(const std::filesystem::path& path) {
  TreNet network = resume(path);
  Apprentice apprentice(network);
  Question question;
  // The first forecast pays for LibTorch's lazy set-up.
  network.predict(question.samples);
  Answer answer;
  const auto send = [&] { ::send(predictor_socket, &answer, sizeof answer, MSG_NOSIGNAL); };
  send();

  Allowance allowance;
  bool saving_failed = false;
  while (TEMP_FAILURE_RETRY(::recv(predictor_socket, &question, sizeof question, 0)) ==
         sizeof question) {
    const Clock::time_point start = Clock::now();
    answer.serial = question.serial;
    answer.trend = network.predict(Samples(question.samples).last(window));
    answer.seconds = Seconds(Clock::now() - start).count();
    send();

    apprentice.remember(question.samples);
    if (!allowance.left() || !apprentice.study()) continue;
    if (++answer.lessons % lessons_between_saves != 1) continue;
    try {
      save_model(path, network);
      saving_failed = false;
    } catch (const Error& error) {
      if (std::exchange(saving_failed, true)) continue;
      fmt::print(stderr, "ferry-predictor: what it learns is not saved: {}\n", error.what());
    }
  }
}

}  // namespace
}  // namespace ferry::predictor

int main(int count, char** arguments) try {
  if (count != 2) ferry::fail("only `ferry serve` starts this program");
  ferry::predictor::serve(arguments[1]);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "ferry-predictor: {}\n", error.what());
  return 1;
}
