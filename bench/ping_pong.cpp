// The seconds that a bare TCP round trip between two processes takes on loopback.
// usage: ferry-ping-pong TRIPS
#include <sys/wait.h>

#include <chrono>

#include "bench/loopback.hpp"

int main(int count, char** arguments) {
  using namespace ferry::bench;
  const int trips = count == 2 ? std::atoi(arguments[1]) : 0;
  if (trips <= 0) {
    fmt::print(stderr, "usage: ferry-ping-pong TRIPS\n");
    return 2;
  }
  const Listener listener;
  char byte = 0;
  if (::fork() == 0) {
    const ferry::Descriptor peer = listener.accept();
    while (::read(peer.get(), &byte, 1) == 1 && ::write(peer.get(), &byte, 1) == 1) {
    }
    return 0;
  }
  ferry::Descriptor peer = connect_to(listener.port);
  const auto start = std::chrono::steady_clock::now();
  for (int trip = 0; trip < trips; ++trip) {
    if (::write(peer.get(), &byte, 1) != 1 || ::read(peer.get(), &byte, 1) != 1) return 1;
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  fmt::print("{}\n", time.count() / trips);
  peer = {};
  ::wait(nullptr);
}
