// ferry-worker: the process in which one program's calls run. Only the front door starts it.
#include "server/sandbox/sandbox.hpp"
#include "server/worker/worker.hpp"

namespace ferry {
namespace {

[[noreturn]] void work(Channel& front_door) {
  control::Start start;
  if (!front_door.receive(start, Clock::now() + std::chrono::minutes(1))) fail("nobody started it");
  // Without seccomp nothing stands in for open, so the worker must be able to read its own code.
  sandbox::drop_privileges(start.seccomp());
  Worker& worker = *new Worker(start, front_door);
  if (start.seccomp()) sandbox::confine_worker();
  worker.serve();
}

void report(Channel& front_door, const char* failure) try {
  control::Request request;
  request.set_failure(failure);
  front_door.send(request);
} catch (const Error&) {
  // The front door has gone.
}

}  // namespace
}  // namespace ferry

int main() {
  using namespace ferry;
  // The process ends without unwinding the worker: its threads may be anywhere.
  Channel front_door{Descriptor(control::control_socket)};
  try {
    work(front_door);
  } catch (const Disconnected&) {
    ::_exit(0);
  } catch (const std::exception& error) {
    report(front_door, error.what());
    ::_exit(1);
  }
}
