#include "server/cluster/admission_client.hpp"

#include "common/protocol/wire.hpp"

#include <algorithm>
#include <ctime>

namespace ferry::cluster {
namespace {

using namespace std::chrono_literals;

/// A call that is expected to be shorter than this is not worth a place in the queue.
constexpr double brief_seconds = 1e-3;
/// How often such calls ask for news of the nodes.
constexpr auto news_period = 1s;
constexpr auto cancel_latency = 5ms;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

std::string AdmissionClient::enter(const wire::Call& call, wire::Result& result,
                                   const std::function<bool()>& cancelled) {
  if (!gateway_) return {};
  request_.set_serial(request_.serial() + 1);
  request_.set_function(call.function());
  request_.set_moves(call.travel().moves());
  request_.set_operations(std::max<double>(1, call.travel().operations()));
  request_.set_rebuild_seconds(call.travel().rebuild_seconds());
  const auto pace = seconds_per_operation_.find(call.function());
  queued_ =
      pace == seconds_per_operation_.end() || pace->second * request_.operations() >= brief_seconds;
  const Time start = Clock::now();
  if (!queued_ && start < asked_at_ + news_period) return {};

  asked_at_ = start;
  std::string node =
      send(queued_ ? TurnRequest::ENTER : TurnRequest::PASS) ? await_answer(result, cancelled) : "";
  // The device must not take the wait for a slow link.
  result.set_setup_nanoseconds(result.setup_nanoseconds() +
                               std::chrono::nanoseconds(Clock::now() - start).count());
  cpu_at_start_ = cpu_seconds();
  return node;
}

void AdmissionClient::leave(const wire::Result& result) {
  if (!gateway_) return;
  const bool done = wire::has_finished(result);
  request_.set_seconds(static_cast<double>(result.run_nanoseconds()) * 1e-9);
  if (done) {
    seconds_per_operation_[request_.function()] = request_.seconds() / request_.operations();
  } else {
    seconds_per_operation_.erase(request_.function());
  }
  if (!std::exchange(queued_, false)) return;
  request_.set_cpu_seconds(cpu_seconds() - cpu_at_start_);
  send(done ? TurnRequest::FINISH : TurnRequest::QUIT);
}

bool AdmissionClient::send(TurnRequest::Kind kind) {
  request_.set_kind(kind);
  return gateway_->send_blocking(request_);
}

std::string AdmissionClient::await_answer(wire::Result& result,
                                          const std::function<bool()>& cancelled) {
  while (!cancelled()) {
    if (!gateway_->wait(Clock::now() + cancel_latency)) continue;
    TurnAnswer answer;
    // Without its gateway, a worker has nobody to wait for.
    if (!gateway_->receive_blocking(answer)) break;
    if (!answer.nodes().empty()) *result.mutable_nodes() = answer.nodes();
    if (answer.serial() == request_.serial()) return answer.go_to();
  }
  return {};
}

}  // namespace ferry::cluster
