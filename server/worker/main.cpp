// ferry-worker: the process in which one program's calls run. Only the front door starts it.
#include <cstdio>

#include "server/worker/worker.hpp"

int main() {
  using namespace ferry;
  // The process ends without unwinding the worker: its threads may be anywhere.
  try {
    Channel& front_door = *new Channel(Descriptor(control::control_socket));
    control::Start start;
    if (!front_door.receive(start, Clock::now() + std::chrono::minutes(1))) ::_exit(1);
    (new Worker(start, front_door, Descriptor(control::device_socket),
                Descriptor(control::opencl_socket)))
        ->serve();
  } catch (const Disconnected&) {
    ::_exit(0);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ferry-worker: %s\n", printable(error.what()).c_str());
    ::_exit(1);
  }
}
