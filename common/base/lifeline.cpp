#include "common/base/lifeline.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include <csignal>

#include "common/base/error.hpp"

namespace ferry {
namespace {

/// The child's end. Its number is above those that a shell script redirects.
constexpr int lifeline = 40;

}  // namespace

Pipe add_lifeline(Command& command) {
  // The write end is destroyed first, while there is still a reader to be signalled for.
  Pipe pipe;
  command.descriptors.emplace_back(pipe.read_end.get(), lifeline);
  command.own_group = true;
  return pipe;
}

Finished run_with_lifeline(Command command, std::chrono::milliseconds timeout,
                           const std::string& input, const std::stop_token& stop) {
  Pipe pipe = add_lifeline(command);
  const std::stop_callback cut(stop, [&] { pipe.write_end = {}; });
  Finished finished = run_process(std::move(command), timeout, input);
  if (stop.stop_requested()) fail("it was stopped for other work");
  return finished;
}

void hold_lifeline() {
  if (::fcntl(lifeline, F_SETOWN, -::getpid()) != 0 || ::fcntl(lifeline, F_SETSIG, SIGKILL) != 0 ||
      ::fcntl(lifeline, F_SETFL, O_ASYNC) != 0) {
    fail_errno("cannot tie this process to its parent");
  }
  if (pollfd end{lifeline, POLLIN, 0}; ::poll(&end, 1, 0) != 0) fail("its parent has let go");
  // This process must keep the pipe open until the signal comes, as its children may not.
  ::prctl(PR_SET_PDEATHSIG, 0);
}

}  // namespace ferry
