// Parallel loops in WebAssembly text.
#pragma once

#include <fmt/format.h>

#include <memory>
#include <string_view>

#include "common/wasm/module.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {

inline constexpr uint32_t stack_top = 65536;

/// A module of 4 MiB that exports the loop function `body`. `iteration` has the i32 locals $i, $j
/// and $p, and $a, $b and $c, which are the context's three words. `rest` holds other fields.
inline std::shared_ptr<const Module> loop_module(std::string_view iteration,
                                                 std::string_view rest = "") {
  return load_module(assemble(fmt::format(R"((module {}
    (memory 64) (global $__stack_pointer (mut i32) (i32.const {}))
    (func (export "body") (param $context i32) (param $first i64) (param $end i64)
          (param $partial i32) (local $i i32) (local $j i32) (local $p i32)
          (local $a i32) (local $b i32) (local $c i32)
      (local.set $a (i32.load (local.get $context)))
      (local.set $b (i32.load offset=4 (local.get $context)))
      (local.set $c (i32.load offset=8 (local.get $context)))
      (loop $next
        (local.set $i (i32.wrap_i64 (local.get $first)))
        {}
        (br_if $next (i64.ne (local.tee $first (i64.add (local.get $first) (i64.const 1)))
                             (local.get $end)))))))",
                                          rest, stack_top, iteration)));
}

inline uint32_t exported(const Module& module, std::string_view name) {
  return module.find_export(name, ExternalKind::function).value_or(0);
}

}  // namespace ferry::test
