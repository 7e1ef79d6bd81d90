// A seccomp filter under construction.
#pragma once

#include <seccomp.h>

#include <initializer_list>
#include <memory>

namespace ferry::sandbox {

/// Calls are given by name, and those that this processor lacks are passed over.
class Filter {
 public:
  /// `otherwise` is the action for a call that no rule matches.
  explicit Filter(uint32_t otherwise);

  void add(uint32_t action, std::initializer_list<const char*> calls);
  /// Only when all the conditions hold.
  void add(uint32_t action, const char* call, std::initializer_list<scmp_arg_cmp> conditions);
  /// Applies to all threads.
  void load();

 private:
  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_;
};

inline scmp_arg_cmp argument_is(unsigned index, uint64_t value) {
  return {index, SCMP_CMP_EQ, value, 0};
}
inline scmp_arg_cmp argument_bits(unsigned index, uint64_t mask, uint64_t value) {
  return {index, SCMP_CMP_MASKED_EQ, mask, value};
}

}  // namespace ferry::sandbox
