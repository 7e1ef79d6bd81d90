// The only parts of both APIs that refer to the offload client, so that a host which uses none of
// them links none of it.
#include "vm/api/server_link.hpp"

#include "vm/api/c_handles.hpp"
#include "vm/offload/offloader.hpp"

namespace ferry {
namespace {

class OffloaderLink final : public api::ServerLink {
 public:
  OffloaderLink(std::shared_ptr<const Module> module, OffloadOptions options)
      : offloader_(std::move(module), std::move(options)) {}

  void prepare(InstanceOptions& options) const override { offloader_.prepare(options); }
  void attach(Instance& instance) override { offloader_.attach(instance); }
  void keep_private(uint32_t address, uint32_t size) override {
    offloader_.keep_private(address, size);
  }
  Report finish() override { return offloader_.finish(); }

 private:
  Offloader offloader_;
};

}  // namespace

void ProgramOptions::attach_server(OffloadOptions options) {
  link = [options = std::move(options)](std::shared_ptr<const Module> module) {
    return std::make_shared<OffloaderLink>(std::move(module), options);
  };
}

}  // namespace ferry

void ferry_options_attach_server(ferry_options* options, const char* server, ferry_offload mode,
                                 const char* only) {
  ferry_options_attach_hosted_server(options, server, mode, only, nullptr, nullptr, nullptr);
}

void ferry_options_attach_hosted_server(ferry_options* options, const char* server,
                                        ferry_offload mode, const char* only, const char* token,
                                        const char* fingerprint, const char* ca) {
  ferry::OffloadOptions offload;
  if (token != nullptr) offload.credentials.token = token;
  if (fingerprint != nullptr) offload.credentials.fingerprints.emplace_back(fingerprint);
  if (ca != nullptr) offload.credentials.ca = ca;
  offload.server = server;
  if (mode == FERRY_OFFLOAD_ALWAYS) offload.mode = ferry::OffloadMode::always;
  if (mode == FERRY_OFFLOAD_NEVER) offload.mode = ferry::OffloadMode::never;
  if (only != nullptr) offload.only.emplace_back(only);
  options->attach_server(std::move(offload));
}

ferry_error* ferry_program_detach_server(ferry_program* program, const char** report) {
  return ferry::api::guarded([&] {
    program->report = to_json(program->program.detach_server());
    *report = program->report.c_str();
  });
}
