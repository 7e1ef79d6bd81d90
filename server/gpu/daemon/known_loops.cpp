#include "server/gpu/daemon/known_loops.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace ferry::opencl {
namespace {

constexpr size_t max_loops = 1024;
constexpr size_t max_files = 4096;
constexpr size_t max_file_bytes = 64 << 10;
constexpr size_t max_lesson_bytes = 64 << 10;

}  // namespace

KnownLoop::KnownLoop(KernelProfile body, std::string file)
    : name(body.body().name), file_name(std::move(file)), profile(std::move(body)) {}

std::string KnownLoop::lessons() const {
  const std::scoped_lock lock(mutex_);
  return lessons_;
}

void KnownLoop::keep_lessons(std::string lessons) {
  const std::scoped_lock lock(mutex_);
  if (lessons.size() <= max_lesson_bytes) lessons_ = std::move(lessons);
}

KnownLoops::KnownLoops(std::filesystem::path folder, const sandbox::SandboxedAnalysis& analysis)
    : folder_(std::move(folder)), analysis_(analysis), loops_(max_loops) {}

std::shared_ptr<KnownLoop> KnownLoops::find(const std::string& hash, const std::string& module,
                                            const LoopCode& loop) {
  std::unique_lock lock(mutex_);
  if (loops_.find({hash, loop}) != nullptr) return loops_.use({hash, loop});
  lock.unlock();
  auto known = std::make_shared<KnownLoop>(analysis_.profile_loop(as_bytes(module), loop),
                                           fmt::format("{}-{}.json", hash, loop.body));
  try {
    if (!folder_.empty()) {
      known->history =
          schedule::parse_history(as_text(read_file(folder_ / known->file_name, max_file_bytes)));
    }
  } catch (const Error&) {
    // It has none yet.
  }
  lock.lock();
  // Another session may have profiled it meanwhile.
  std::shared_ptr<KnownLoop>& kept = loops_.use({hash, loop});
  return kept ? kept : kept = std::move(known);
}

void KnownLoops::save(const KnownLoop& loop, const schedule::LoopHistory& history) try {
  if (folder_.empty()) return;
  std::filesystem::create_directories(folder_);
  replace_file(folder_ / loop.file_name, to_json(history));
  if (saves_++ % 256 == 0) prune();
} catch (const std::runtime_error&) {
  // The disk is full or read-only.
}

void KnownLoops::prune() {
  std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> files;
  for (const auto& file : std::filesystem::directory_iterator(folder_)) {
    files.emplace_back(file.last_write_time(), file.path());
  }
  std::ranges::sort(files, std::greater());
  for (size_t i = max_files; i < files.size(); ++i) std::filesystem::remove(files[i].second);
}

}  // namespace ferry::opencl
