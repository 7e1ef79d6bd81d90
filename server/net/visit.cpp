#include "server/net/visit.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "vm/offload/channel.hpp"
#include "vm/offload/wire.hpp"
#include "vm/support/paths.hpp"
#include "vm/support/process.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

/// How long a device that has not been welcomed may send nothing.
constexpr auto greeting_silence = 10s;
/// What a welcome may spend on functions that are ready. The rest take a round trip each.
constexpr size_t max_ready_bytes = 8192;
/// Address space only. Guest code recurses on the threads' own stacks.
constexpr rlim_t worker_stack_bytes = 256 << 20;

void send_refusal(Channel& device, const std::string& reason) try {
  wire::ToDevice message;
  message.set_refusal(reason);
  device.send(message);
} catch (const Error&) {
  // The device has left already.
}

class Greeting {
 public:
  Greeting(Channel& device, const Facilities& facilities)
      : device_(device), programs_(facilities.programs) {}

  /// Gets the device's module, and welcomes it. `start` gets what the worker must know of it.
  std::shared_ptr<ServedProgram> hold(control::Start& start) {
    const wire::Hello hello = receive_hello();
    const std::string& digest = hello.module_sha256();
    std::shared_ptr<ServedProgram> program = programs_.loaded(digest);
    if (!program) program = patiently([&] { return programs_.load(digest); });
    if (!program) {
      std::vector<uint8_t> bytes = receive_module();
      program = patiently([&] { return programs_.add(digest, std::move(bytes)); });
    }

    wire::ToDevice message;
    wire::Welcome& welcome = *message.mutable_welcome();
    welcome.set_version(wire::version);
    if (hello.wants_profile()) {
      wire::pack(patiently([&] { return program->profile(); }), true, *welcome.mutable_profile());
    }
    start.set_module_path(program->path().string());
    size_t ready_bytes = 0;
    for (const control::Compiled& code : program->compiled()) {
      *start.add_compiled() = code;
      wire::Ready ready = control::to_ready(code);
      if ((ready_bytes += ready.ByteSizeLong()) <= max_ready_bytes) *welcome.add_ready() = ready;
    }
    send_timed(message);
    return program;
  }

 private:
  wire::Hello receive_hello() {
    const wire::ToServer message = receive();
    if (!message.has_hello()) fail("the first message is not a hello");
    if (message.hello().version() != wire::version) {
      fail("the device speaks protocol version {}, and this server version {}",
           message.hello().version(), wire::version);
    }
    const std::string& digest = message.hello().module_sha256();
    if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
      fail("the module's digest is not a SHA-256");
    }
    return message.hello();
  }

  std::vector<uint8_t> receive_module() {
    wire::ToDevice request;
    request.mutable_send_module();
    send_timed(request);
    std::vector<uint8_t> bytes;
    for (bool more = true; more;) {
      wire::ToServer message = receive();
      const std::string part = wire::unpack(*message.mutable_module_part()->mutable_bytes());
      if (part.empty()) fail("the device did not send its module");
      if (bytes.size() + part.size() > wire::max_module_bytes) {
        fail("the module is larger than {} MiB", wire::max_module_bytes >> 20);
      }
      bytes.insert(bytes.end(), part.begin(), part.end());
      more = message.module_part().more();
    }
    return bytes;
  }

  wire::ToServer receive() {
    wire::ToServer message;
    for (Time heard = Clock::now(); !device_.take(message);) {
      if (device_.transfer(Clock::now() + wire::heartbeat_interval)) heard = Clock::now();
      if (Clock::now() > heard + greeting_silence) fail("the device fell silent in its greeting");
      if (device_.receiving()) beat();
    }
    received_at_ = Clock::now();
    return message;
  }

  /// Does slow work while heartbeats go on.
  template <typename Work>
  std::invoke_result_t<Work> patiently(Work work) {
    auto result = std::async(std::launch::async, std::move(work));
    while (result.wait_for(wire::heartbeat_interval) != std::future_status::ready) beat();
    return result.get();
  }

  void beat() {
    if (Clock::now() < beat_at_ + wire::heartbeat_interval) return;
    beat_at_ = Clock::now();
    wire::ToDevice message;
    message.mutable_heartbeat();
    device_.send(message);
  }

  void send_timed(wire::ToDevice& message) {
    message.set_server_nanoseconds(std::chrono::nanoseconds(Clock::now() - received_at_).count());
    device_.send(message);
    if (!device_.flush(Clock::now() + 5min)) fail("the device does not read its greeting");
  }

  Channel& device_;
  ProgramStore& programs_;
  Time received_at_;
  Time beat_at_ = Clock::now();
};

/// Compiles what the worker asks for, until it ends.
void serve_compiles(Channel& worker, ServedProgram& program, const Toolchain& toolchain) try {
  std::list<ServedProgram::Code> pending;
  for (;;) {
    if (control::Compile request;
        worker.receive(request, Clock::now() + (pending.empty() ? Clock::duration(1h) : 2ms))) {
      pending.push_back(program.compile(request.function(), toolchain));
    }
    pending.remove_if([&](const ServedProgram::Code& code) {
      if (!is_ready(code)) return false;
      worker.send(code.get());
      return true;
    });
  }
} catch (const Disconnected&) {
  // The worker's status says how it ended.
}

}  // namespace

void host_visit(Descriptor socket, const std::string& peer, const Facilities& facilities) noexcept {
  std::optional<Channel> device(std::move(socket));
  try {
    control::Start start;
    start.set_workers(facilities.openmp.workers);
    start.set_task_policy(static_cast<uint32_t>(facilities.openmp.tasks));
    start.set_placement(static_cast<uint32_t>(facilities.placement));
    const std::shared_ptr<ServedProgram> program = Greeting(*device, facilities).hold(start);

    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("socketpair");
    Channel control{Descriptor(ends[0])};
    Descriptor their_end(ends[1]);
    Descriptor opencl = facilities.opencl.connect();
    control.send(start);
    Process worker({.arguments = {private_path("ferry-worker")},
                    .descriptors = {{device->socket(), control::device_socket},
                                    {their_end.get(), control::control_socket},
                                    {opencl.get(), control::opencl_socket},
                                    {facilities.forecasts.board(), control::load_board},
                                    {facilities.forecasts.tally(), control::load_tally}},
                    .limits = {{RLIMIT_STACK, worker_stack_bytes}, {RLIMIT_CORE, 0}}});
    // From here on the sockets close with the worker.
    device.reset();
    their_end = {};
    opencl = {};
    spdlog::info("{}: running module {:.12} in worker {}", peer, program->path().stem().string(),
                 worker.id());
    serve_compiles(control, *program, facilities.toolchain);
    const int status = worker.wait();
    if (status == 0) {
      spdlog::info("{}: left", peer);
    } else {
      spdlog::warn("{}: its worker ended with status {}", peer, status);
    }
  } catch (const Disconnected&) {
    spdlog::debug("{}: left during its greeting", peer);
  } catch (const std::exception& error) {
    spdlog::warn("{}: {}", peer, printable(error.what()));
    if (device) send_refusal(*device, error.what());
  }
}

void refuse_visit(Descriptor socket, const std::string& reason) noexcept {
  Channel device(std::move(socket));
  send_refusal(device, reason);
}

}  // namespace ferry
