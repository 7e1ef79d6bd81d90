#include "server/net/roster.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "vm/support/error.hpp"

namespace ferry {
namespace {

Descriptor duplicate(int socket) {
  Descriptor copy(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_errno("cannot keep another connection");
  return copy;
}

void hang_up(Descriptor& line) {
  ::shutdown(line.get(), SHUT_RDWR);
  line = {};
}

}  // namespace

Roster::Ticket::Ticket(Roster& roster, std::string peer, int socket)
    : roster_(roster), home_(&roster.strangers_) {
  Descriptor line = duplicate(socket);
  const std::lock_guard lock(roster_.mutex_);
  if (home_->size() >= max_strangers) {
    const auto oldest = std::ranges::find_if(*home_, [](Entry& entry) { return !!entry.line; });
    if (oldest != home_->end()) hang_up(oldest->line);
  }
  if (++roster_.last_number_ == 0) ++roster_.last_number_;
  entry_ = home_->insert(home_->end(), {roster_.last_number_, std::move(peer), std::move(line)});
}

Roster::Ticket::~Ticket() {
  const std::lock_guard lock(roster_.mutex_);
  if (entry_->gauge) (*entry_->gauge)->add_to(roster_.departed_);
  home_->erase(entry_);
}

bool Roster::Ticket::cut_off() const {
  const std::lock_guard lock(roster_.mutex_);
  return !entry_->line;
}

void Roster::Ticket::admit(const Token& token, uint64_t max_programs, std::string module) {
  const std::lock_guard lock(roster_.mutex_);
  Entries& devices = roster_.devices_;
  if (roster_.draining_) fail("it is shutting down");
  if (devices.size() >= roster_.max_devices_) fail("it is busy with {} devices", devices.size());
  const uint64_t programs = std::ranges::count_if(
      devices, [&](const Entry& entry) { return entry.token.sha256 == token.sha256; });
  if (programs >= max_programs) fail("it is busy with {} programs, which is the quota", programs);
  entry_->token = token;
  entry_->module = std::move(module);
  devices.splice(devices.end(), *std::exchange(home_, &devices), entry_);
  ++roster_.admitted_;
}

void Roster::Ticket::house(std::shared_ptr<Shared<Gauge>> gauge, int control) {
  Descriptor line = duplicate(control);
  const std::lock_guard lock(roster_.mutex_);
  if (!entry_->line) fail("its token was revoked");
  entry_->line = std::move(line);
  entry_->gauge = std::move(gauge);
}

Roster::Roster(size_t max_devices)
    : max_devices_(max_devices), drain_signal_(::eventfd(0, EFD_CLOEXEC)) {
  if (!drain_signal_) fail_errno("eventfd");
}

void Roster::drain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
  ::eventfd_write(drain_signal_.get(), 1);
}

size_t Roster::device_count() {
  const std::lock_guard lock(mutex_);
  return devices_.size();
}

std::map<std::string, std::string> Roster::tokens_in_use() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> names;
  for (const Entry& entry : devices_) {
    if (entry.line) names.try_emplace(entry.token.sha256, entry.token.name);
  }
  return names;
}

void Roster::expel(const std::string& sha256) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : devices_) {
    if (entry.token.sha256 == sha256 && entry.line) hang_up(entry.line);
  }
}

status::Hosting Roster::figures() {
  const std::lock_guard lock(mutex_);
  status::Hosting hosting;
  hosting.draining = draining_;
  hosting.devices_admitted = admitted_;
  hosting.devices_refused = refused;
  hosting.workers_failed = workers_failed;
  hosting.calls = departed_;
  for (const Entry& entry : devices_) {
    status::Device& device = hosting.devices.emplace_back();
    device.peer = entry.peer;
    device.name = entry.token.name;
    device.module = entry.module;
    device.connected_seconds = seconds_since(entry.since);
    if (!entry.gauge) continue;
    const Gauge& gauge = **entry.gauge;
    device.in_call = gauge.in_call != 0;
    gauge.add_to(device.calls);
    gauge.add_to(hosting.calls);
  }
  return hosting;
}

}  // namespace ferry
