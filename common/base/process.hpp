// Child processes.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/descriptor.hpp"

namespace ferry {

/// Neither end survives an exec. Throws Error.
struct Pipe {
  /// `flags` are further ones of pipe2.
  explicit Pipe(int flags = 0);
  Descriptor read_end;
  Descriptor write_end;
};

struct Command {
  /// The program, looked up in PATH, and its arguments. No shell is involved.
  std::vector<std::string> arguments;
  /// "NAME=VALUE" entries that override this process's environment.
  std::vector<std::string> environment = {};
  /// {ours, the child's} descriptor pairs. The child gets these, 0, 1 and 2, and no others.
  std::vector<std::pair<int, int>> descriptors = {};
  /// {RLIMIT_..., value} pairs.
  std::vector<std::pair<int, rlim_t>> limits = {};
  /// The child leads a process group, so that killing it also ends what it started.
  bool own_group = false;
  /// Otherwise `environment` is all that the child gets.
  bool inherits_environment = true;
};

/// A running child. It is killed when this object is destroyed or the thread that started it ends.
class Process {
 public:
  /// Throws Error if the program cannot be started.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void signal(int number);

  /// The exit status, or 128 plus the signal that ended the child.
  int wait();
  std::optional<int> wait_for(std::chrono::milliseconds time);

 private:
  void reap(int flags);

  pid_t id_ = -1;
  bool own_group_ = false;
  std::optional<int> status_;
};

struct Finished {
  int status = 0;
  bool timed_out = false;
  std::string out;
  std::string err;
};

/// Runs `command` to its end with `input` on its standard input, and collects what it prints.
Finished run_process(Command command, std::chrono::milliseconds timeout = std::chrono::minutes(5),
                     const std::string& input = {});

}  // namespace ferry
