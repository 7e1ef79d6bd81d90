#include "server/net/visit.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <csignal>
#include <set>

#include "server/net/greeting.hpp"
#include "server/net/log.hpp"
#include "server/net/tls_relay.hpp"
#include "server/sandbox/local_socket.hpp"
#include "vm/support/file.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

/// Of the functions that are compiled already, so many are loaded while the first call is on its
/// way.
constexpr size_t max_preloaded = 4;

/// What a worker holds for a module besides its memory.
uint64_t fixed_bytes(const Module& module) {
  uint64_t bytes = module.bytes.size();
  for (const TableType& table : module.tables) bytes += uint64_t{table.limits.min} * 8;
  return bytes;
}

Descriptor copy_to_file(std::span<const uint8_t> bytes) {
  Descriptor file(::memfd_create("ferry-module", MFD_CLOEXEC));
  if (!file) fail_errno("memfd_create");
  write_file(fmt::format("/proc/self/fd/{}", file.get()), as_text(bytes));
  return file;
}

std::string describe_ending(int status) {
  if (status == 128 + SIGKILL) return "it was killed, as the kernel does when memory runs out";
  if (status == control::overdue_status) return "a call went on long after its time limit";
  return status > 128 ? fmt::format("signal {}", status - 128) : fmt::format("status {}", status);
}

class Visit {
 public:
  Visit(Descriptor socket, Roster::Ticket& ticket, Facilities& facilities)
      : ticket_(ticket), facilities_(facilities), device_(std::move(socket)) {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    worker_.reset();
    if (allowance_) allowance_->release();
  }

  void host() {
    const LogFields peer{{"peer", ticket_.peer()}};
    try {
      if (!greet()) return;
      start_worker();
      const LogFields worker{{"worker", std::to_string(worker_->process().id())}};
      spdlog::info("device admitted");
      serve_worker();
      see_off();
    } catch (const Disconnected&) {
      spdlog::debug("device left during its greeting");
    } catch (const std::exception& error) {
      refuse(error.what());
    }
    identity_.reset();
  }

 private:
  /// False if the device is sent to another node.
  bool greet() {
    Greeting greeting(*device_, facilities_.options);
    const wire::Hello hello = greeting.receive_hello(facilities_.certificate);
    const Token token = authenticate(hello.token());
    identity_.emplace(
        {LogFields::Field{"token", token.name}, {"module", hello.module_sha256().substr(0, 12)}});
    cluster::ClusterService* cluster = facilities_.cluster;
    if (const auto node =
            cluster != nullptr ? cluster->place_device(hello.placed()) : std::nullopt) {
      wire::ToDevice message;
      message.set_go_to(*node);
      device_->send(message);
      hang_up_gently(*device_);
      return false;
    }
    account_ = facilities_.accounts.of(token);
    ticket_.admit(token, account_->quotas().programs, hello.module_sha256());
    program_ = greeting.obtain_program(hello, facilities_.programs);
    reserve();
    compiled_ = program_->compiled();
    wire::Welcome welcome;
    if (cluster != nullptr) {
      for (const std::string& node : cluster->nodes()) welcome.add_nodes(node);
      turnstile_ = cluster->connect(hello.module_sha256());
    }
    greeting.welcome(hello, *program_, compiled_, std::move(welcome));
    return true;
  }

  Token authenticate(const std::string& text) const {
    if (facilities_.certificate == nullptr) return {};
    if (text.empty()) fail("it requires a token; give --token, or set FERRY_TOKEN");
    std::optional<Token> token;
    try {
      token = facilities_.tokens.find(text);
    } catch (const Error& error) {
      if (may_log_more()) spdlog::error("{}", error.what());
    }
    if (!token) fail("the token is wrong, or has been revoked");
    if (!token->for_devices) fail("the token is only for the HTTP port");
    return *token;
  }

  void reserve() {
    const ServerLimits& server = facilities_.options.limits;
    const Quotas& quotas = account_->quotas();
    const Module& module = program_->module();
    limits_.set_worker(ticket_.number());
    limits_.set_server_calls(server.calls);
    limits_.set_token_calls(quotas.calls);
    limits_.set_token_bytes(quotas.memory);
    limits_.set_fixed_bytes(fixed_bytes(module));
    limits_.set_call_seconds(quotas.call_seconds);
    limits_.set_message_bytes(server.message_bytes);
    gauge_file_ = Shared<Gauge>::make_file();
    gauge_ = std::make_shared<Shared<Gauge>>(gauge_file_);
    allowance_.emplace(limits_, *facilities_.pool, account_->pool(), **gauge_);
    allowance_->reserve_memory(module.memory ? module.memory->min : 0);
  }

  control::Start make_start() {
    const ServerOptions& options = facilities_.options;
    control::Start start;
    start.set_module_bytes(program_->module().bytes.size());
    start.set_workers(options.openmp.workers);
    start.set_task_policy(static_cast<uint32_t>(options.openmp.tasks));
    start.set_placement(static_cast<uint32_t>(options.placement));
    start.set_preloaded(std::min(compiled_.size(), max_preloaded));
    *start.mutable_limits() = limits_;
    for (const control::Compiled& code : std::exchange(compiled_, {})) {
      *start.add_compiled() = code;
      libraries_.insert(code.library());
    }
    return start;
  }

  void start_worker() {
    worker_ = facilities_.workers.take();
    auto [our_device, their_device] =
        device_->encrypted() ? socket_pair(SOCK_STREAM) : std::pair<Descriptor, Descriptor>();
    const Descriptor module = copy_to_file(program_->module().bytes);
    const Descriptor gauge = std::move(gauge_file_);
    const Descriptor turnstile = std::move(turnstile_);
    std::vector<int> files{their_device ? their_device.get() : device_->socket(), module.get(),
                           account_->pool_file().get(), gauge.get()};
    if (turnstile) files.push_back(turnstile.get());

    const control::Start start = make_start();
    ticket_.house(gauge_, worker_->control().socket());
    worker_->give(files);
    worker_->control().send(start);
    for (int i = 0; std::cmp_less(i, start.preloaded()); ++i)
      give_library(start.compiled(i).library());
    facilities_.workers.replenish();
    // From here on the device's socket closes with the worker.
    Channel device = *std::exchange(device_, std::nullopt);
    if (our_device) relay_ = std::jthread(relay, std::move(device), Channel(std::move(our_device)));
  }

  void give_library(const std::string& path) const {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const int number = file.get();
    worker_->give(std::span(&number, file ? 1 : 0));
  }

  /// Until the worker ends, or the roster cuts it off.
  void serve_worker() try {
    const Toolchain toolchain{facilities_.options.analyst(), facilities_.cache,
                              facilities_.compiles,
                              [account = account_](Job job) { account->compile(std::move(job)); }};
    for (int drain = facilities_.roster.drain_signal();;) {
      const Time deadline = Clock::now() + (pending_.empty() ? Clock::duration(1h) : 2ms);
      if (control::Request request; worker_->control().receive(request, deadline, drain)) {
        answer(request, toolchain);
      } else if (Clock::now() < deadline) {
        control::Order order;
        order.set_dismissal("it is shutting down");
        worker_->control().send(order);
        drain = -1;
      }
      deliver_compiles();
    }
  } catch (const Disconnected&) {
    // The worker's status says how it ended.
  }

  void answer(const control::Request& request, const Toolchain& toolchain) {
    if (request.has_compile()) {
      if (pending_.size() > Account::max_waiting_compiles)
        fail("it asks for too much code at once");
      pending_.push_back(program_->compile(request.compile(), toolchain));
    } else if (request.has_open()) {
      if (!libraries_.contains(request.open())) fail("its worker asked for another program's code");
      give_library(request.open());
    } else {
      failure_ = request.failure();
    }
  }

  void deliver_compiles() {
    pending_.remove_if([&](const ServedProgram::Code& code) {
      if (!is_ready(code)) return false;
      control::Order order;
      *order.mutable_compiled() = code.get();
      libraries_.insert(code.get().library());
      worker_->control().send(order);
      return true;
    });
  }

  void see_off() {
    // A worker that is ending by itself keeps its own status.
    worker_->process().signal(SIGKILL);
    const int status = worker_->process().wait();
    status::Calls calls;
    (*gauge_)->add_to(calls);
    const LogFields done{{"calls", std::to_string(calls.done)}};
    if (status == 0 || ticket_.cut_off()) return spdlog::info("device left");
    ++facilities_.roster.workers_failed;
    const LogFields why{{"reason", failure_.empty() ? describe_ending(status) : failure_}};
    spdlog::warn("worker ended");
  }

  void refuse(const std::string& reason) {
    ++facilities_.roster.refused;
    if (const LogFields why{{"reason", reason}}; may_log_more()) spdlog::warn("device refused");
    if (!device_ || !device_->established()) return;
    try {
      wire::ToDevice message;
      message.set_refusal(reason);
      device_->send(message);
      hang_up_gently(*device_);
    } catch (const Error&) {
      // The device has left already.
    }
  }

  Roster::Ticket& ticket_;
  Facilities& facilities_;
  std::optional<Channel> device_;
  std::optional<LogFields> identity_;

  std::shared_ptr<Account> account_;
  std::shared_ptr<ServedProgram> program_;
  std::vector<control::Compiled> compiled_;
  control::Limits limits_;
  Descriptor gauge_file_;
  Descriptor turnstile_;
  std::shared_ptr<Shared<Gauge>> gauge_;
  std::optional<Allowance> allowance_;

  /// The paths that the worker has been told of, and so may open.
  std::set<std::string> libraries_;
  std::list<ServedProgram::Code> pending_;
  std::string failure_;
  std::jthread relay_;
  std::unique_ptr<WorkerProcess> worker_;
};

}  // namespace

void host_visit(Descriptor socket, Roster::Ticket& ticket, Facilities& facilities) noexcept {
  Visit(std::move(socket), ticket, facilities).host();
}

}  // namespace ferry
