// The server's log: one line for each event, on standard error, as text or as JSON. Events are
// written with spdlog's functions, and carry the fields that their thread has in scope.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

namespace ferry {

enum class LogFormat { text, json };

/// `level` is the least that is logged, by spdlog's name for it. In JSON, what child processes
/// print on standard error is logged too, as warnings.
void start_log(const std::string& level, LogFormat format);

/// While it lives, every event of this thread has these fields too. They may hold any bytes.
class LogFields {
 public:
  using Field = std::pair<const char*, std::string>;

  LogFields(std::initializer_list<Field> fields);
  LogFields(const LogFields&) = delete;
  LogFields& operator=(const LogFields&) = delete;
  ~LogFields();

 private:
  size_t outer_count_;
};

/// For events that a device or a stranger can repeat at will: false past a few a second.
bool may_log_more();

}  // namespace ferry
