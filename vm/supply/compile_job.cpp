#include "vm/supply/compile_job.hpp"

#include "common/base/file.hpp"
#include "common/base/lifeline.hpp"
#include "common/base/shared_memory.hpp"

namespace ferry {

CompileSetup CompileSetup::find(Target::Architecture architecture) {
  CompileSetup setup{
      find_c_compiler(architecture), find_ferry_compile(), find_scratch_parent(), {}};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    setup.environment.emplace_back(*entry);
  }
  return setup;
}

CompileJob::CompileJob(const CompileSetup& setup, const Module& module, const PackCodec& codec,
                       std::string_view priority, std::vector<uint32_t> hot,
                       std::vector<uint32_t> others)
    : codec_(codec), scratch_(setup.scratch_parent), complaints_(memory_file("complaints")) {
  const Descriptor bytecode = memory_file("module", as_text(module.bytes));
  const Descriptor request = memory_file(
      "request", codec.header_bytes() + codec.encode({PackRecord::Kind::heat, std::move(hot), {}}) +
                     codec.encode({PackRecord::Kind::heat, std::move(others), {}}));
  Command command{.arguments = {setup.ferry_compile, compile_request::flag, std::string(priority),
                                setup.compiler, scratch_.path()},
                  .environment = setup.environment,
                  .descriptors = {{bytecode.get(), STDIN_FILENO},
                                  {output_.write_end.get(), STDOUT_FILENO},
                                  {complaints_.get(), STDERR_FILENO},
                                  {request.get(), compile_request::descriptor}},
                  .inherits_environment = false};
  lifeline_ = add_lifeline(command);
  process_.emplace(command);
  output_.write_end = {};
  ::fcntl(descriptor(), F_SETFL, O_NONBLOCK);
}

bool CompileJob::collect(const std::function<void(const PackRecord&)>& use) {
  constexpr size_t chunk = 64 << 10;
  ssize_t count = 0;
  do {
    const size_t size = arrived_.size();
    arrived_.resize(size + chunk);
    count = ::read(descriptor(), &arrived_[size], chunk);
    arrived_.resize(size + std::max<ssize_t>(count, 0));
  } while (count > 0);

  std::string_view rest = arrived_;
  if (!has_header_ && rest.starts_with(codec_.header_bytes())) {
    has_header_ = true;
    rest.remove_prefix(codec_.header_bytes().size());
  }
  while (const std::optional<PackRecord> record = codec_.take(rest)) {
    has_record_ = true;
    use(*record);
  }
  arrived_.erase(0, arrived_.size() - rest.size());
  if (count == 0) check_end();
  return count != 0;
}

// The exit status is not asked for, since a host that ignores SIGCHLD or reaps every child loses
// it.
void CompileJob::check_end() const {
  const std::string complaints = read_text(fmt::format("/proc/self/fd/{}", complaints_.get()));
  if (!complaints.empty()) throw Error(printable(complaints.substr(0, complaints.find('\n'))));
  if (!has_record_ || !arrived_.empty()) fail("ferry-compile ended before it had finished");
}

}  // namespace ferry
