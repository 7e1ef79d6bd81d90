#include "tests/hosting/host.hpp"

#include <gmock/gmock.h>

#include "tests/support/eventually.hpp"

namespace ferry::test {
namespace {

constexpr int sample_calls = 3;

const std::filesystem::path& sample() {
  static const std::filesystem::path module = compile_text(R"(
    uint32_t cells[40000];
    uint32_t stir(uint32_t x, int count) {
      for (int i = 0; i < count; i++) x = (cells[i] += x * 2654435761u + 1) ^ x >> 7;
      return x;
    }
    int main(int argc, char** argv) {
      for (int i = 0; i < 3; i++) printf("%u\n", stir(++cells[i * 999], 40000 - argc));
    })");
  return module;
}

std::string word_after(const std::string& text, const std::string& mark) {
  const size_t found = text.find(mark);
  if (found == std::string::npos) fail("there is no {} in:\n{}", mark, text);
  const size_t start = found + mark.size();
  return text.substr(start, text.find_first_of(" \n", start) - start);
}

/// Its frames are large, for many values outlive its call.
std::string large_recursion() {
  std::string text = "(if (memory.size) (then (call $recurse))) i32.const 1";
  for (int i = 0; i < 40; ++i) text = "memory.size memory.size " + text + " i32.mul i32.xor";
  return "(func $recurse i32.const 8 " + text + " i32.store)";
}

}  // namespace

const std::string& probe_module() {
  static const std::string bytes(as_text(assemble(R"((module (memory 1)
    (func $add_one (param i32) (result i32)
      (i32.add (i32.add (local.get 0) (i32.const 1)) (i32.load (i32.const 0))))
    (func $spin (if (i32.eqz (i32.load (i32.const 0))) (then (loop (br 0)))))
    (func $grow (param i32) (result i32) (memory.grow (local.get 0)))
    (func $peek (param i32) (result i32) (i32.load (local.get 0)))
    (func $poke (param i32 i32) (i32.store (local.get 0) (local.get 1)))
    )" + large_recursion() + ")")));
  return bytes;
}

void begin_stalled_call(RawDevice& device, Probe function,
                        std::initializer_list<uint64_t> arguments) {
  wire::ToServer call = raw_call(function, arguments);
  for (const uint32_t number : {0, 1}) call.mutable_call()->add_stale(number);
  const wire::ToDevice answer = device.ask(call);
  if (!answer.has_fetch()) fail("the call did not begin: {}", answer.result().reason());
}

void send_page_zero(RawDevice& device) {
  wire::ToServer pages;
  for (const uint32_t number : {0, 1}) pages.mutable_pages()->add_fresh(number);
  device.tell(pages);
}

Credentials credentials_in(const std::string& output) {
  return {word_after(output, "FERRY_TOKEN="), {word_after(output, "--fingerprint ")}, {}};
}

Words flags_for(const Credentials& credentials) {
  Words flags;
  if (!credentials.token.empty()) flags = {"--token", credentials.token};
  for (const std::string& pin : credentials.fingerprints) {
    flags.insert(flags.end(), {"--fingerprint", pin});
  }
  if (!credentials.ca.empty()) flags.insert(flags.end(), {"--ca", credentials.ca});
  return flags;
}

Ran run_sample(const std::string& address, const Credentials& credentials) {
  static const std::string expected = run_reported({}, sample()).out;
  Ran ran = run_always(address, sample(), {}, flags_for(credentials));
  EXPECT_EQ(ran.out, expected);
  return ran;
}

void expect_served(const std::string& address, const Credentials& credentials) {
  const Ran ran = run_sample(address, credentials);
  EXPECT_EQ(ran["stir"].offloaded_calls, sample_calls) << ran["stir"].reason;
  EXPECT_EQ(ran.fallbacks(), 0);
}

void expect_refused(const std::string& address, const Credentials& credentials,
                    const std::string& reason) {
  const Ran ran = run_sample(address, credentials);
  EXPECT_EQ(ran.offloaded_calls(), 0);
  EXPECT_EQ(ran.fallbacks(), sample_calls);
  EXPECT_THAT(ran.err + ran["stir"].reason, testing::HasSubstr(reason));
}

void await(const std::function<bool()>& condition) {
  if (!eventually(condition)) fail("the awaited condition did not come true");
}

Host::Host(const Words& flags) : flags_(flags), first_(credentials_in(manage({"--init"}).out)) {
  flags_.insert(flags_.end(), {"--place", "cpu", "--forecast", "off", "--state", state()});
  restart();
}

void Host::restart() {
  server_.reset();
  server_.emplace(flags_);
}

Finished Host::manage(Words words) const {
  words.insert(words.begin(), "serve");
  words.insert(words.end(), {"--state", state()});
  return run_ferry(words);
}

Credentials Host::add_token(const std::string& name, Words flags) const {
  flags.insert(flags.begin(), {"add-token", name});
  const Finished finished = manage(flags);
  return credentials_in(finished.out + finished.err);
}

std::unique_ptr<RawDevice> Host::connect(const Credentials& credentials,
                                         std::initializer_list<Probe> functions) {
  auto device = std::make_unique<RawDevice>(address(), credentials);
  const wire::ToDevice welcome = device->greet(probe_module());
  if (!welcome.has_welcome()) fail("refused: {}", welcome.refusal());
  for (const Probe function : functions) {
    const wire::ToDevice ready = device->prepare(function);
    if (!ready.has_ready() || !ready.ready().error().empty()) {
      fail("not ready: {}{}", ready.ready().error(), ready.refusal());
    }
  }
  return device;
}

}  // namespace ferry::test
