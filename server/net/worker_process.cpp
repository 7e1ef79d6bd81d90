#include "server/net/worker_process.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "server/sandbox/local_socket.hpp"
#include "server/worker/control.hpp"
#include "vm/support/paths.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

Command worker_command(const WorkerOutfit& outfit, int control, int files, int nothing) {
  // A worker must not be able to forge the log, so it is heard only by whoever debugs.
  const int errors = spdlog::should_log(spdlog::level::debug) ? STDERR_FILENO : nothing;
  Command command{.arguments = {private_path("ferry-worker")},
                  .descriptors = {{nothing, STDIN_FILENO},
                                  {nothing, STDOUT_FILENO},
                                  {errors, STDERR_FILENO},
                                  {control, control::control_socket},
                                  {files, control::file_socket},
                                  {outfit.opencl_socket, control::opencl_socket},
                                  {outfit.server_pool_file, control::server_pool_file},
                                  {outfit.load_board, control::load_board},
                                  {outfit.load_tally, control::load_tally}},
                  // The stacks are address space only: guest code recurses on the threads' own.
                  // The one file that a worker writes is its program's memory.
                  .limits = {{RLIMIT_STACK, 256 << 20},
                             {RLIMIT_FSIZE, rlim_t{4} << 30},
                             {RLIMIT_NOFILE, 64},
                             {RLIMIT_MEMLOCK, 0},
                             {RLIMIT_CORE, 0}},
                  // A terminal's Ctrl-C is for the front door, which drains.
                  .own_group = true};
  if (!outfit.seccomp) command.arguments.emplace_back(control::without_seccomp);
  return command;
}

}  // namespace

WorkerProcess::WorkerProcess(const WorkerOutfit& outfit) {
  {
    auto [our_control, their_control] = socket_pair(SOCK_STREAM);
    Descriptor their_files;
    std::tie(file_socket_, their_files) = socket_pair(SOCK_STREAM);
    const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
    if (!nothing) fail_errno("/dev/null");
    control_.emplace(std::move(our_control));
    process_.emplace(worker_command(outfit, their_control.get(), their_files.get(), nothing.get()));
  }
  control_->limit_messages(64 << 10);
  control::Request first;
  try {
    if (!control_->receive(first, Clock::now() + 5min)) fail("a worker did not start in time");
  } catch (const Disconnected&) {
    fail("a worker ended with status {} as it started", process_->wait());
  }
  if (!first.has_confined()) fail("a worker could not start: {}", first.failure());
}

void WorkerProcess::give(std::span<const int> files) const {
  if (!send_files(file_socket_, files)) fail_errno("cannot give a worker its files");
}

WorkerSupply::WorkerSupply(const WorkerOutfit& outfit)
    : outfit_(outfit), keeper_([this](const std::stop_token& stop) { keep_spare(stop); }) {}

std::unique_ptr<WorkerProcess> WorkerSupply::take() {
  std::unique_lock lock(mutex_);
  std::unique_ptr<WorkerProcess> spare = std::move(spare_);
  lock.unlock();
  if (spare && !spare->process().wait_for(0ms)) return spare;
  return std::make_unique<WorkerProcess>(outfit_);
}

void WorkerSupply::replenish() {
  const std::lock_guard lock(mutex_);
  wanted_ = true;
  wanted_changed_.notify_one();
}

void WorkerSupply::keep_spare(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wanted_changed_.wait(lock, stop, [this] { return wanted_; })) {
    wanted_ = false;
    if (spare_) continue;
    lock.unlock();
    std::unique_ptr<WorkerProcess> spare;
    try {
      spare = std::make_unique<WorkerProcess>(outfit_);
    } catch (const std::exception& error) {
      // The next visit tries for itself, and reports what it meets.
      spdlog::debug("no spare worker: {}", error.what());
    }
    lock.lock();
    spare_ = std::move(spare);
  }
}

}  // namespace ferry
