// Serves one program's calls, from its device's welcome until the device leaves.
#pragma once

#include <map>
#include <set>

#include "server/cluster/turnstile.hpp"
#include "server/native/runner.hpp"
#include "server/opencl/client.hpp"
#include "server/worker/call_memory.hpp"
#include "server/worker/control.hpp"

namespace ferry {

class Worker {
 public:
  /// Takes over the descriptors that control.hpp names.
  Worker(const control::Start& start, Channel& front_door);

  /// Ends by throwing: Disconnected when the device leaves, or another Error, which the device has
  /// then been told of.
  [[noreturn]] void serve();

 private:
  void serve_message();
  void obey(const control::Order& order);
  void ask(const control::Request& request);
  void prepare(uint32_t function);
  void load(uint32_t function, const std::string& library);
  void serve_call(wire::Call& call);
  bool synchronise(wire::Call& call);
  bool await_turn(const wire::Call& call, wire::Result& result);
  void run(const wire::Call& call, wire::Result& result);
  Outcome attempt(const wire::Call& call, std::vector<Value>& globals);
  void report_memory(const wire::Call& call, wire::Result& result);

  Channel& front_door_;
  Descriptor libraries_{control::library_socket};
  Shared<Pool> server_pool_{Descriptor(control::server_pool_file)};
  Shared<Pool> token_pool_{Descriptor(control::token_pool_file)};
  Shared<Gauge> gauge_{Descriptor(control::gauge_file)};
  Allowance allowance_;
  std::shared_ptr<const Module> module_;
  wire::MutableGlobals mutable_globals_;
  std::vector<Value> initial_globals_;
  Mirror mirror_;
  LoadBulletin bulletin_{Descriptor(control::load_board), Descriptor(control::load_tally)};
  DeviceLine device_;
  CallMemory memory_;
  OpenClClient opencl_;
  Runner runner_;
  cluster::Turnstile turnstile_;

  std::map<uint32_t, control::Compiled> compiled_;
  std::set<uint32_t> compiling_;
  uint32_t last_function_ = 0;
};

}  // namespace ferry
