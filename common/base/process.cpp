#include "common/base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/shared_memory.hpp"

namespace ferry {
namespace {

/// Descriptors are parked from here up while they move, so that none overwrites another.
constexpr int first_parked = 64;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

std::vector<char*> environment_with(const std::vector<std::string>& overrides) {
  std::vector<char*> entries = pointers_to(overrides);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    if (std::ranges::none_of(overrides, [&](auto& other) { return other.starts_with(name); })) {
      entries.push_back(*entry);
    }
  }
  return entries;
}

/// Runs between vfork and exec, in the parent's memory, so it must not allocate.
[[gnu::noinline]] void prepare_child(const Command& command, std::vector<int>& parked) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (command.own_group) ::setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  for (size_t i = 0; i < parked.size(); ++i) {
    parked[i] = ::fcntl(command.descriptors[i].first, F_DUPFD_CLOEXEC, first_parked);
  }
  for (size_t i = 0; i < parked.size(); ++i) ::dup2(parked[i], command.descriptors[i].second);
  for (const auto& [resource, value] : command.limits) {
    const rlimit limit{value, value};
    ::setrlimit(resource, &limit);
  }
}

/// Copying the address space of a server with a thousand devices would take tens of milliseconds.
/// The child shares this frame, so it is kept apart from the caller's.
[[gnu::noinline]] pid_t spawn(const Command& command, char** arguments, char** environment,
                              std::vector<int>& parked, int failure) {
  if (const pid_t id = ::vfork(); id != 0) return id;
  const int report = ::fcntl(failure, F_DUPFD_CLOEXEC, first_parked);
  prepare_child(command, parked);
  ::execvpe(arguments[0], arguments, environment);
  const int code = errno;
  ::_exit(::write(report, &code, sizeof code) < 0 ? 126 : 127);
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

}  // namespace

Pipe::Pipe(int flags) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC | flags) != 0) fail_errno("pipe");
  read_end = Descriptor(ends[0]);
  write_end = Descriptor(ends[1]);
}

Process::Process(const Command& command) : own_group_(command.own_group) {
  std::vector<char*> arguments = pointers_to(command.arguments);
  std::vector<char*> environment = command.inherits_environment
                                       ? environment_with(command.environment)
                                       : pointers_to(command.environment);
  arguments.push_back(nullptr);
  environment.push_back(nullptr);
  std::vector<int> parked(command.descriptors.size());

  // The pipe closes on a successful exec, and carries errno after a failed one.
  Pipe failure;
  id_ = spawn(command, arguments.data(), environment.data(), parked, failure.write_end.get());
  if (id_ < 0) fail_errno("fork");
  failure.write_end = {};
  int code = 0;
  if (TEMP_FAILURE_RETRY(::read(failure.read_end.get(), &code, sizeof code)) > 0) {
    wait();
    fail_errno("cannot start " + command.arguments[0], code);
  }
}

Process::~Process() {
  signal(SIGKILL);
  wait();
}

void Process::signal(int number) {
  if (!status_) ::kill(own_group_ ? -id_ : id_, number);
}

void Process::reap(int flags) {
  if (status_) return;
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(id_, &status, flags)) == 0) return;
  status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int Process::wait() {
  reap(0);
  return *status_;
}

std::optional<int> Process::wait_for(std::chrono::milliseconds time) {
  using Steady = std::chrono::steady_clock;
  const auto deadline = Steady::now() + time;
  for (reap(WNOHANG); !status_ && Steady::now() < deadline; reap(WNOHANG)) {
    // Kernels before 5.3 and some sandboxes give no such descriptor, and are asked again soon.
    const Descriptor child(static_cast<int>(::syscall(SYS_pidfd_open, id_, 0)));
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Steady::now());
    pollfd end{child.get(), POLLIN, 0};
    ::poll(&end, 1, static_cast<int>(std::clamp<int64_t>(left.count(), 0, child ? INT32_MAX : 2)));
  }
  return status_;
}

Finished run_process(Command command, std::chrono::milliseconds timeout, const std::string& input) {
  const Descriptor streams[] = {memory_file("stdin", input), memory_file("stdout"),
                                memory_file("stderr")};
  for (int i = 0; i < 3; ++i) command.descriptors.emplace_back(streams[i].get(), i);
  Process process(command);
  const bool timed_out = !process.wait_for(timeout);
  if (timed_out) process.signal(SIGKILL);
  return {process.wait(), timed_out, read_text(path_of(streams[1])),
          read_text(path_of(streams[2]))};
}

}  // namespace ferry
