// The API's only references to the offload client, which the linker drops when nothing calls them.
#include "vm/api/server_link.hpp"

#include "ferry/embed.hpp"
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
