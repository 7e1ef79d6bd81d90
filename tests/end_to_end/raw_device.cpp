#include "tests/end_to_end/raw_device.hpp"

#include "common/base/sha256.hpp"
#include "common/protocol/dialer.hpp"
#include "common/protocol/tls.hpp"

namespace ferry::test {
namespace {

Time deadline() { return Clock::now() + std::chrono::minutes(1); }

}  // namespace

RawDevice::RawDevice(const std::string& address, const Credentials& credentials)
    : token_(credentials.token),
      channel_(dial(Address::parse(address), std::chrono::minutes(1), never_).socket) {
  if (credentials.any()) channel_.encrypt(TlsClient(credentials).connect("127.0.0.1"));
  while (!channel_.established()) {
    if (!channel_.transfer(deadline())) fail("the server does not shake hands");
  }
}

void RawDevice::tell_bytes(std::string_view bytes) {
  channel_.send_bytes(bytes);
  channel_.flush(deadline());
}

wire::ToDevice RawDevice::answer(bool heartbeats_too) {
  wire::ToDevice message;
  const Time end = deadline();
  do {
    if (!channel_.receive(message, end)) fail("the server does not answer");
  } while (!heartbeats_too && message.has_heartbeat());
  return message;
}

wire::ToDevice RawDevice::ask(const wire::ToServer& message) {
  tell(message);
  return answer();
}

wire::ToDevice RawDevice::hello(const std::string& digest, uint32_t version) {
  wire::ToServer message;
  message.mutable_hello()->set_version(version);
  message.mutable_hello()->set_module_sha256(digest);
  message.mutable_hello()->set_token(token_);
  return ask(message);
}

wire::ToDevice RawDevice::greet(const std::string& module, const std::string& digest) {
  wire::ToDevice first = hello(digest);
  if (!first.has_send_module()) return first;
  wire::ToServer message;
  message.mutable_module_part()->mutable_bytes()->set_data(module);
  return ask(message);
}

wire::ToDevice RawDevice::greet(const std::string& module) { return greet(module, sha256(module)); }

wire::ToDevice RawDevice::prepare(uint32_t function) {
  wire::ToServer message;
  message.set_prepare(function);
  return ask(message);
}

wire::ToServer raw_call(uint32_t function, std::initializer_list<uint64_t> arguments) {
  wire::ToServer message;
  wire::Call& call = *message.mutable_call();
  call.set_function(function);
  call.mutable_arguments()->Add(arguments.begin(), arguments.end());
  call.set_memory_pages(1);
  call.set_max_memory_pages(max_memory_pages);
  call.set_depth_left(100);
  return message;
}

}  // namespace ferry::test
