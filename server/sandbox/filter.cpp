#include "server/sandbox/filter.hpp"

#include "common/base/error.hpp"

namespace ferry::sandbox {
namespace {

void require(int outcome) {
  if (outcome < 0) fail_errno("seccomp", -outcome);
}

}  // namespace

Filter::Filter(uint32_t otherwise) : context_(seccomp_init(otherwise), seccomp_release) {
  if (!context_) fail("seccomp is not available");
  require(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
  // Kernels before 5.16 would slow a filtered process down to hide its own memory from it. Those
  // that refuse this attribute do not.
  seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
}

void Filter::add(uint32_t action, std::initializer_list<const char*> calls) {
  for (const char* call : calls) add(action, call, {});
}

void Filter::add(uint32_t action, const char* call,
                 std::initializer_list<scmp_arg_cmp> conditions) {
  const int number = seccomp_syscall_resolve_name(call);
  if (number < 0) return;
  require(seccomp_rule_add_array(context_.get(), action, number, conditions.size(),
                                 conditions.begin()));
}

void Filter::load() { require(seccomp_load(context_.get())); }

}  // namespace ferry::sandbox
