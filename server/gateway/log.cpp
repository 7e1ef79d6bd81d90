#include "server/gateway/log.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/error.hpp"
#include "common/base/process.hpp"
#include "common/wasm/module.hpp"

namespace ferry {
namespace {

using nlohmann::ordered_json;
using namespace std::chrono_literals;

constexpr size_t max_text_bytes = 2000;
constexpr int limited_events_a_second = 20;

thread_local std::vector<LogFields::Field> fields_in_scope;

std::string dump(const ordered_json& value) {
  return value.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

std::string tame(std::string_view text) { return printable(text.substr(0, max_text_bytes)); }

class Formatter final : public spdlog::formatter {
 public:
  explicit Formatter(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& event, spdlog::memory_buf_t& out) override {
    const std::string time = fmt::format(
        "{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(event.time)),
        event.time.time_since_epoch() / 1ms % 1000);
    const std::string level = fmt::to_string(spdlog::level::to_string_view(event.level));
    const std::string message = tame({event.payload.data(), event.payload.size()});
    std::string line;
    if (format_ == LogFormat::json) {
      ordered_json object{{"time", time}, {"level", level}, {"message", message}};
      for (const auto& [name, value] : fields_in_scope) object[name] = tame(value);
      line = dump(object);
    } else {
      line = fmt::format("{} {} {}", time, level, message);
      for (const auto& [name, value] : fields_in_scope) {
        const std::string text = tame(value);
        const bool is_word = text.find_first_of(" \"=") == std::string::npos;
        line += fmt::format(" {}={}", name, is_word ? text : dump(text));
      }
    }
    line += '\n';
    out.append(line.data(), line.data() + line.size());
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<Formatter>(format_);
  }

 private:
  LogFormat format_;
};

void log_lines(std::FILE* stream) {
  for (char line[max_text_bytes]; std::fgets(line, sizeof line, stream) != nullptr;) {
    const std::string_view text(line, std::strcspn(line, "\n"));
    if (!text.empty() && may_log_more()) spdlog::warn("{}", text);
  }
}

/// Gives the other end of a pipe that becomes descriptor 2, which children inherit. Our own
/// `stderr` stays where it was, so that our last words need no thread to pass them on.
std::FILE* divert_children() {
  Pipe pipe;
  std::FILE* own = ::fdopen(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  std::FILE* theirs = ::fdopen(pipe.read_end.release(), "r");
  if (own == nullptr || theirs == nullptr) fail_errno("cannot start the log");
  std::setvbuf(own, nullptr, _IONBF, 0);
  stderr = own;
  ::dup2(pipe.write_end.get(), STDERR_FILENO);
  return theirs;
}

}  // namespace

void start_log(const std::string& level, LogFormat format) {
  std::FILE* children = format == LogFormat::json ? divert_children() : nullptr;
  spdlog::set_default_logger(spdlog::stderr_logger_mt("ferry"));
  spdlog::set_formatter(std::make_unique<Formatter>(format));
  spdlog::set_level(spdlog::level::from_str(level));
  if (children == nullptr) return;
  // The signals that stop the server must not be delivered to this thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread(log_lines, children).detach();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

LogFields::LogFields(std::initializer_list<Field> fields) : outer_count_(fields_in_scope.size()) {
  fields_in_scope.insert(fields_in_scope.end(), fields);
}

LogFields::~LogFields() { fields_in_scope.resize(outer_count_); }

bool may_log_more() {
  static std::mutex mutex;
  static std::chrono::steady_clock::time_point second;
  static int count = 0;
  const std::lock_guard lock(mutex);
  if (const auto now = std::chrono::steady_clock::now(); now >= second + 1s) {
    second = now;
    count = 0;
  }
  return ++count <= limited_events_a_second;
}

}  // namespace ferry
