// ferry-predictor: answers the gateway with TreNet's forecasts, and learns from its samples.
// Only the gateway starts it, with the file in which to keep the model.
#include <sys/socket.h>
#include <unistd.h>

#include <ctime>
#include <utility>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "predictor/model/messages.hpp"
#include "predictor/model/model_file.hpp"
#include "predictor/model/training.hpp"

namespace ferry::predictor {
namespace {

/// The part of a core that learning may take.
constexpr double learning_budget = 0.015;
constexpr uint64_t lessons_between_saves = 200;

TreNet resume(const std::filesystem::path& path) {
  try {
    if (std::filesystem::exists(path)) return load_model(path);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ferry-predictor: starting afresh: {}\n", error.what());
  }
  return load_model(starter_model());
}

void serve(const std::filesystem::path& path) {
  TreNet network = resume(path);
  OnlineTrainer trainer(network);
  Question question;
  // The first forecast pays for LibTorch's lazy set-up.
  network.predict(question.samples);
  Answer answer;
  const auto send = [&] { ::send(predictor_socket, &answer, sizeof answer, MSG_NOSIGNAL); };
  send();

  Time rested_at;
  bool saving_failed = false;
  while (TEMP_FAILURE_RETRY(::recv(predictor_socket, &question, sizeof question, 0)) ==
         sizeof question) {
    const Time start = Clock::now();
    answer.serial = question.serial;
    answer.trend = network.predict(Samples(question.samples).last(window));
    answer.seconds = seconds_since(start);
    send();

    trainer.remember(question.samples);
    const std::clock_t before = std::clock();
    if (start < rested_at || !trainer.study()) continue;
    const double spent = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
    rested_at = start + from_seconds(spent / learning_budget);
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
