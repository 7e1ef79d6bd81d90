// ferry-worker: the process in which one program's calls run. Only the front door starts it.
#include "common/base/local_socket.hpp"
#include "server/gpu/promptness.hpp"
#include "server/sandbox/sandbox.hpp"
#include "server/worker/ending.hpp"
#include "server/worker/worker.hpp"

namespace ferry {
namespace {

[[noreturn]] void work(Channel& front_door, bool seccomp) {
  // Without seccomp nothing stands in for open, so the worker must be able to read its own code.
  sandbox::drop_privileges(seccomp);
  Worker::Kit& kit = *new Worker::Kit;
  opencl::wake_promptly();
  if (seccomp) sandbox::confine_worker();
  control::Request request;
  request.set_confined(true);
  front_door.send(request);

  control::Start start;
  while (!front_door.receive(start, Clock::now() + std::chrono::hours(24))) {
  }
  (new Worker(kit, start, receive_files(kit.file_socket), front_door))->serve();
}

}  // namespace
}  // namespace ferry

int main(int count, char** arguments) {
  using namespace ferry;
  Channel front_door{Descriptor(control::control_socket)};
  try {
    work(front_door, count != 2 || arguments[1] != control::without_seccomp);
  } catch (const std::exception& error) {
    end_worker(error);
  }
}
