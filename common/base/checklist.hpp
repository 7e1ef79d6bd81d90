// The lines that `ferry doctor` prints. The server's program adds its own to them.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string_view>

#include "common/base/usage.hpp"

namespace ferry::cli {

/// The argument for which ferry-serve checks its machine instead of serving.
inline constexpr const char* diagnose_flag = "--diagnose";

class Checklist {
 public:
  void pass(std::string_view topic, std::string_view text) const { print("ok", topic, text, ""); }

  /// Something optional is missing, and the rest works without it.
  void note(std::string_view topic, std::string_view text, std::string_view advice) const {
    print("note", topic, text, advice);
  }

  void fail(std::string_view topic, std::string_view text, std::string_view advice) {
    print("FAIL", topic, text, advice);
    count_failure();
  }

  /// For one that another process has printed.
  void count_failure() { status_ = status_failed; }
  int status() const { return status_; }

 private:
  static void print(std::string_view verdict, std::string_view topic, std::string_view text,
                    std::string_view advice) {
    fmt::print(stdout, "{:<6}{:<10}{}\n", verdict, topic, text);
    if (!advice.empty()) fmt::print(stdout, "{:16}{}\n", "", advice);
    std::fflush(stdout);
  }

  int status_ = 0;
};

}  // namespace ferry::cli
