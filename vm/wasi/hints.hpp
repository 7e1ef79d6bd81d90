// Tells the user what a guest was refused, and which flag would allow it.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/text.hpp"

namespace ferry::wasi {

class Hints {
 public:
  static constexpr size_t max_hints = 16;

  explicit Hints(std::function<void(const std::string&)> listener = {})
      : listener_(std::move(listener)) {}

  /// Whether it is worth working one out.
  bool wanted() const { return listener_ && topics_.size() < max_hints; }

  /// Passes `text` on, made printable, unless a hint on `topic` has been given. The topic is
  /// usually the flag.
  void give(const std::string& topic, const std::string& text) {
    if (!wanted() || std::ranges::find(topics_, topic) != topics_.end()) return;
    topics_.push_back(topic);
    listener_(printable(text));
  }

 private:
  std::function<void(const std::string&)> listener_;
  std::vector<std::string> topics_;
};

}  // namespace ferry::wasi
