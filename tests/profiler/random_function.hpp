// Random functions that touch memory in ways that a proof could get wrong.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace ferry::test {

/// The text of one function of two pointers and two numbers, which may call `$helper`, of the same
/// type. Between braces stand calls that report each access to `$note` and each iteration to
/// `$tick`; without them the function does the same.
class RandomFunction {
 public:
  RandomFunction(uint32_t seed, bool may_call) : random_(seed), may_call_(may_call) {}
  std::string text(const std::string& name);

 private:
  size_t below(size_t count) { return random_() % count; }
  std::string any(const std::vector<std::string>& options) {
    return options[below(options.size())];
  }
  std::string constant();
  std::string local();
  std::string value(int depth);
  std::string wide_detour(int depth);
  std::string condition(int depth);
  std::string address(int offset, int size, bool write, int depth);
  std::string load(int depth);
  std::string loop(int depth);
  std::string statement(int depth);
  std::string statements(int depth);

  std::mt19937 random_;
  bool may_call_;
  std::vector<std::string> counters_;
};

}  // namespace ferry::test
