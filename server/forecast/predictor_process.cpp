#include "server/forecast/predictor_process.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "common/base/error.hpp"
#include "common/base/local_socket.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

/// LibTorch takes seconds to load on an idle machine, and this one may be overloaded.
constexpr Clock::duration start_patience = 5min;
constexpr Clock::duration answer_patience = 30s;
/// A process that keeps dying is restarted less and less often.
constexpr Clock::duration first_pause = 1s;
constexpr Clock::duration last_pause = 5min;
/// With which the dynamic loader ends a program.
constexpr int missing_library_status = 127;

}  // namespace

PredictorProcess::PredictorProcess(std::filesystem::path program, std::filesystem::path model)
    : program_(std::move(program)), model_(std::move(model)) {}

void PredictorProcess::tend(Time now) {
  if (!process_) {
    if (now >= start_at_) start(now);
  } else if (const std::optional<int> status = process_->wait_for(0ms)) {
    if (*status == missing_library_status) return do_without("LibTorch is not installed");
    schedule_restart(fmt::format("ended with status {}", *status), now);
  } else if (overdue_at_ && now > *overdue_at_) {
    schedule_restart("stopped answering", now);
  }
}

void PredictorProcess::start(Time now) try {
  if (::access(program_.c_str(), X_OK) != 0) return do_without("not installed");
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  socket_ = std::move(ours);
  process_.emplace(Command{
      .arguments = {program_, model_},
      .environment = {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"},
      .descriptors = {{theirs.get(), predictor::predictor_socket}, {STDERR_FILENO, STDOUT_FILENO}},
      .own_group = true});
  state_ = "starting";
  start_at_ = now;
  overdue_at_ = now + start_patience;
} catch (const Error& error) {
  start_at_ = now;
  schedule_restart(fmt::format("did not start: {}", error.what()), now);
}

void PredictorProcess::do_without(const std::string& cause) {
  forget();
  state_ = cause;
  start_at_ = Time::max();
  spdlog::info("forecast: {}: {}; an EWMA does without TreNet", program_.string(), cause);
}

void PredictorProcess::schedule_restart(const std::string& cause, Time now) {
  forget();
  pause_ = now - start_at_ > 1min ? first_pause : std::clamp(2 * pause_, first_pause, last_pause);
  start_at_ = now + pause_;
  ++restarts_;
  state_ = cause;
  spdlog::warn("forecast: the predictor {}; restarting it in {:g} s", cause, in_seconds(pause_));
}

void PredictorProcess::forget() {
  process_.reset();
  socket_ = {};
  overdue_at_.reset();
}

bool PredictorProcess::ask(const predictor::Question& question, Time now) {
  if (!socket_ || overdue_at_) return false;
  overdue_at_ = now + answer_patience;
  return ::send(socket_.get(), &question, sizeof question, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

std::optional<predictor::Answer> PredictorProcess::receive(Time deadline) {
  if (!overdue_at_) return std::nullopt;
  pollfd readable{socket_.get(), POLLIN, 0};
  ::poll(&readable, 1, static_cast<int>(std::max<int64_t>((deadline - Clock::now()) / 1ms, 0)));
  predictor::Answer answer;
  if (::recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer) {
    return std::nullopt;
  }
  overdue_at_.reset();
  if (answer.serial == 0) {
    state_ = "running";
    spdlog::info("forecast: the predictor is running as process {}", id());
  }
  return answer;
}

}  // namespace ferry
