#include "server/cluster/admission_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <ctime>

namespace ferry::cluster {
namespace {

using namespace std::chrono_literals;
using Kind = TurnRequest::Kind;

/// A call that is expected to be shorter than this is not worth a place in the queue.
constexpr double brief_seconds = 1e-3;
/// How often such calls ask for news of the nodes.
constexpr auto news_period = 1s;
constexpr int cancel_latency_ms = 5;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::string take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return std::string(line);
}

}  // namespace

std::string AdmissionClient::enter(const wire::Call& call, wire::Result& result,
                                   const std::function<bool()>& cancelled) {
  if (!socket_) return {};
  request_ = {.serial = request_.serial + 1,
              .function = call.function(),
              .moves = call.travel().moves(),
              .operations = std::max<double>(1, call.travel().operations()),
              .rebuild_seconds = call.travel().rebuild_seconds()};
  const auto pace = seconds_per_operation_.find(call.function());
  queued_ =
      pace == seconds_per_operation_.end() || pace->second * request_.operations >= brief_seconds;
  const Time start = Clock::now();
  if (!queued_ && start < asked_at_ + news_period) return {};

  asked_at_ = start;
  std::string node =
      send(queued_ ? Kind::enter : Kind::pass) ? await_answer(result, cancelled) : "";
  // The device must not take the wait for a slow link.
  result.set_setup_nanoseconds(result.setup_nanoseconds() +
                               std::chrono::nanoseconds(Clock::now() - start).count());
  cpu_at_start_ = cpu_seconds();
  return node;
}

void AdmissionClient::leave(const wire::Result& result) {
  if (!socket_) return;
  const bool done = result.status() == wire::Result::DONE;
  request_.seconds = static_cast<double>(result.run_nanoseconds()) * 1e-9;
  if (done) {
    seconds_per_operation_[request_.function] = request_.seconds / request_.operations;
  } else {
    seconds_per_operation_.erase(request_.function);
  }
  if (!std::exchange(queued_, false)) return;
  request_.cpu_seconds = cpu_seconds() - cpu_at_start_;
  send(done ? Kind::finish : Kind::quit);
}

bool AdmissionClient::send(Kind kind) {
  request_.kind = kind;
  return ::send(socket_.get(), &request_, sizeof request_, MSG_NOSIGNAL) == sizeof request_;
}

std::string AdmissionClient::await_answer(wire::Result& result,
                                          const std::function<bool()>& cancelled) {
  while (!cancelled()) {
    pollfd watched{socket_.get(), POLLIN, 0};
    if (::poll(&watched, 1, cancel_latency_ms) <= 0) continue;
    char packet[max_answer_bytes];
    const ssize_t size = ::recv(socket_.get(), packet, sizeof packet, MSG_DONTWAIT);
    // Without its gateway, a worker has nobody to wait for.
    if (size <= 0) break;
    std::string_view answer(packet, size);
    const bool current = take_line(answer) == std::to_string(request_.serial);
    std::string node = take_line(answer);
    if (!answer.empty()) result.clear_nodes();
    while (!answer.empty()) result.add_nodes(take_line(answer));
    if (current) return node;
  }
  return {};
}

}  // namespace ferry::cluster
