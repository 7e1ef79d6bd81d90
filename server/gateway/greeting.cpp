#include "server/gateway/greeting.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <future>

#include "common/protocol/wire.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

/// What a welcome may spend on functions that are ready. The rest take a round trip each.
constexpr size_t max_ready_bytes = 8192;
/// Up to so many bytes, no heartbeat falls due meanwhile.
constexpr size_t quickly_hashed = 4 << 20;

void require_module_size(uint64_t bytes, const ServerLimits& limits) {
  if (bytes > limits.module_bytes) {
    fail("the module is larger than the limit of {} KiB", limits.module_bytes >> 10);
  }
}

}  // namespace

wire::Hello Greeting::receive_hello(const Certificate* certificate) {
  device_.limit_messages(max_hello_bytes);
  if (certificate != nullptr && device_begins_tls()) device_.encrypt(certificate->accept());
  const wire::ToServer message = receive();
  if (certificate != nullptr && !device_.encrypted()) {
    fail("it requires TLS and a token; give --token, and --fingerprint or --ca");
  }
  if (!message.has_hello()) fail("the first message is not a hello");
  const wire::Hello& hello = message.hello();
  wire::require_same_version(hello.version(), wire::version);
  const std::string& digest = hello.module_sha256();
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail("the module's digest is not a SHA-256");
  }
  return hello;
}

std::shared_ptr<ServedProgram> Greeting::obtain_program(const wire::Hello& hello,
                                                        const Token& token, ProgramStore& programs,
                                                        QuotaLedger::Lease& lease) {
  require_module_size(hello.module_bytes(), limits_);
  const ProgramName name = program_name(token, hello.module_sha256());
  std::shared_ptr<ServedProgram> program = programs.loaded(name);
  if (!program) program = patiently([&] { return programs.load(name); });
  // A digest alone must not give one device the use of another's module.
  if (program && device_.encrypted() && !possesses(hello, program->bytes())) program.reset();
  if (program) return program;
  std::vector<uint8_t> bytes = receive_module(lease);
  return patiently([&] { return programs.add(name, std::move(bytes)); });
}

void Greeting::welcome(const wire::Hello& hello, ServedProgram& program,
                       const std::vector<control::Compiled>& ready, wire::Welcome welcome) {
  welcome.set_version(wire::version);
  if (hello.wants_profile()) {
    wire::pack(patiently([&] { return program.profile(analysis_); }), true,
               *welcome.mutable_profile());
  }
  size_t ready_bytes = 0;
  for (const control::Compiled& code : ready) {
    const wire::Ready entry = control::to_ready(code);
    if ((ready_bytes += entry.ByteSizeLong()) <= max_ready_bytes) *welcome.add_ready() = entry;
  }
  wire::ToDevice message;
  *message.mutable_welcome() = std::move(welcome);
  send_timed(message);
}

bool Greeting::possesses(const wire::Hello& hello, std::span<const uint8_t> module) {
  const auto prove = [&] { return proof_of_possession(hello.token(), module); };
  return hello.possession() == (module.size() <= quickly_hashed ? prove() : patiently(prove));
}

bool Greeting::device_begins_tls() {
  for (pollfd readable{device_.socket(), POLLIN, 0}; ::poll(&readable, 1, 500) <= 0;)
    require_time();
  char first = 0;
  return ::recv(device_.socket(), &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 &&
         first == tls_first_byte;
}

std::vector<uint8_t> Greeting::receive_module(QuotaLedger::Lease& lease) {
  wire::ToDevice request;
  request.mutable_send_module();
  send_timed(request);
  device_.limit_messages(limits_.message_bytes);
  deadline_ = Clock::now() + std::chrono::seconds(limits_.greeting_seconds);
  std::vector<uint8_t> bytes;
  const auto charge = [&] { lease.reserve(bytes.size() + device_.buffered(), 0); };
  for (bool more = true; more;) {
    wire::ToServer message = receive(charge);
    const std::string part = wire::unpack(*message.mutable_module_part()->mutable_bytes());
    if (part.empty()) fail("the device did not send its module");
    require_module_size(bytes.size() + part.size(), limits_);
    bytes.insert(bytes.end(), part.begin(), part.end());
    charge();
    more = message.module_part().more();
  }
  return bytes;
}

wire::ToServer Greeting::receive(const std::function<void()>& on_progress) {
  wire::ToServer message;
  while (!device_.take(message)) {
    require_time();
    const size_t before = device_.buffered();
    device_.transfer(Clock::now() + wire::heartbeat_interval);
    if (!on_progress) continue;
    on_progress();
    // Bytes earn time, but no more of it can be saved up than there was at first.
    const auto earned = static_cast<double>(device_.buffered() - before) / slowest_upload;
    deadline_ = std::min(deadline_ + from_seconds(earned),
                         Clock::now() + std::chrono::seconds(limits_.greeting_seconds));
    beat();
  }
  received_at_ = Clock::now();
  return message;
}

void Greeting::require_time() const {
  if (Clock::now() > deadline_) fail("the device is too slow in its greeting");
}

/// Does slow work while heartbeats go on.
template <typename Work>
std::invoke_result_t<Work> Greeting::patiently(Work work) {
  auto result = std::async(std::launch::async, std::move(work));
  while (result.wait_for(wire::heartbeat_interval) != std::future_status::ready) beat();
  return result.get();
}

void Greeting::beat() {
  if (Clock::now() < beat_at_ + wire::heartbeat_interval) return;
  beat_at_ = Clock::now();
  wire::ToDevice message;
  message.mutable_heartbeat();
  device_.send(message);
}

void Greeting::send_timed(wire::ToDevice& message) {
  message.set_server_nanoseconds(std::chrono::nanoseconds(Clock::now() - received_at_).count());
  device_.send(message);
  if (!device_.flush(Clock::now() + 5min)) fail("the device does not read its greeting");
}

}  // namespace ferry
