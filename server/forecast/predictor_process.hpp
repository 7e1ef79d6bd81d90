// Starts ferry-predictor, talks to it without ever blocking on it, and replaces it when it dies or
// hangs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/descriptor.hpp"
#include "common/base/process.hpp"
#include "predictor/model/messages.hpp"

namespace ferry {

/// For one thread, with which the process ends.
class PredictorProcess {
 public:
  /// `program` keeps what it learns in the file `model`.
  PredictorProcess(std::filesystem::path program, std::filesystem::path model);

  /// Starts or replaces the process, if that is due.
  void tend(Time now);
  /// False if the question was not sent: the predictor is not ready, or owes an answer.
  bool ask(const predictor::Question& question, Time now);
  /// Gives an answer that has come by the deadline. Waits only if one is owed.
  std::optional<predictor::Answer> receive(Time deadline);

  /// "starting", "running", or why there is no process.
  const std::string& state() const { return state_; }
  int id() const { return process_ ? process_->id() : 0; }
  int restarts() const { return restarts_; }

 private:
  void start(Time now);
  /// For good.
  void do_without(const std::string& cause);
  void schedule_restart(const std::string& cause, Time now);
  void forget();

  std::filesystem::path program_;
  std::filesystem::path model_;
  std::string state_ = "starting";
  std::optional<Process> process_;
  Descriptor socket_;
  /// When the answer that is owed is overdue.
  std::optional<Time> overdue_at_;
  Time start_at_;
  Clock::duration pause_{};
  int restarts_ = 0;
};

}  // namespace ferry
