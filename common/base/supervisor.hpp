// Keeps a long-lived child running: starts it with a Channel to talk on, notices when it dies or
// hangs, and starts another after a pause.
#pragma once

#include <optional>
#include <string>

#include "common/base/channel.hpp"
#include "common/base/process.hpp"

namespace ferry {

/// For one thread, with which the child ends. It never waits for the child past a deadline, and
/// nothing that the child does makes it throw.
class Supervisor {
 public:
  /// The child's end of the channel.
  static constexpr int child_socket = 3;

  struct Options {
    Command command;
    /// How long a new child may take to send its first message.
    Clock::duration start_patience;
    /// The pause before a restart doubles from the first to the longest, and begins again after a
    /// child that has lasted a minute.
    Clock::duration first_pause{};
    Clock::duration longest_pause{};
  };

  struct Ending {
    /// As Process::wait gives it.
    int status = 0;
    /// It was killed because a message was overdue.
    bool hung = false;
    /// Why the child could not be started, if that is what happened.
    std::string start_error = {};
  };

  explicit Supervisor(Options options);

  /// Starts a child if one is due. Removes one that has died, hung or broken its channel, and says
  /// how it ended.
  std::optional<Ending> tend(Time now);
  /// Ends the child, and starts no other.
  void stop();

  /// Never blocks. False if there is no child to take the message.
  bool send(const Channel::Message& message);
  /// The child counts as hung unless a message comes from it by then.
  void expect_message(Time deadline) { overdue_at_ = deadline; }
  bool expects_message() const { return overdue_at_ != Channel::forever; }
  /// As Channel::receive, but also false as soon as `tend` has a child to remove.
  bool receive(Channel::Message& message, Time deadline, std::initializer_list<int> others = {});

  /// Zero while no child runs.
  pid_t id() const { return process_ ? process_->id() : 0; }
  /// The time between the last child's end and the next one's start.
  Clock::duration pause() const { return pause_; }

 private:
  void start(Time now);
  void schedule_restart(Time now);

  Options options_;
  /// Empty once it has broken.
  std::optional<Channel> channel_;
  std::optional<Process> process_;
  /// When the child started, or when the next one will.
  Time start_at_;
  Time overdue_at_ = Channel::forever;
  Clock::duration pause_{};
};

}  // namespace ferry
