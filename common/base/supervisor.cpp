#include "common/base/supervisor.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "common/base/local_socket.hpp"

namespace ferry {

Supervisor::Supervisor(Options options) : options_(std::move(options)) {
  // A terminal's Ctrl-C is not for the child, and the standard output may be a program's.
  options_.command.own_group = true;
  options_.command.descriptors.emplace_back(STDERR_FILENO, STDOUT_FILENO);
}

std::optional<Supervisor::Ending> Supervisor::tend(Time now) try {
  if (!process_) {
    if (now >= start_at_) start(now);
    return std::nullopt;
  }
  const bool running = !process_->wait_for({}) && channel_;
  if (running && now < overdue_at_) return std::nullopt;
  // A child that is ending by itself keeps its own status.
  process_->signal(SIGKILL);
  Ending ending{.status = process_->wait(), .hung = running};
  schedule_restart(now);
  return ending;
} catch (const Error& error) {
  schedule_restart(now);
  return Ending{.start_error = error.what()};
}

void Supervisor::start(Time now) {
  start_at_ = now;
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  Command command = options_.command;
  command.descriptors.emplace_back(theirs.get(), child_socket);
  process_.emplace(command);
  channel_.emplace(std::move(ours));
  overdue_at_ = now + options_.start_patience;
}

void Supervisor::schedule_restart(Time now) {
  if (now - start_at_ > std::chrono::minutes(1)) pause_ = {};
  pause_ = std::clamp(2 * pause_, options_.first_pause, options_.longest_pause);
  stop();
  start_at_ = now + pause_;
}

void Supervisor::stop() {
  process_.reset();
  channel_.reset();
  start_at_ = overdue_at_ = Channel::forever;
}

bool Supervisor::send(const Channel::Message& message) try {
  if (channel_) channel_->send(message);
  return channel_.has_value();
} catch (const Error&) {
  channel_.reset();
  return false;
}

bool Supervisor::receive(Channel::Message& message, Time deadline,
                         std::initializer_list<int> others) try {
  if (!channel_ || !channel_->receive(message, std::min(deadline, overdue_at_), others)) {
    return false;
  }
  overdue_at_ = Channel::forever;
  return true;
} catch (const Error&) {
  channel_.reset();
  return false;
}

}  // namespace ferry
