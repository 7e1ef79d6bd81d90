// Groups a routine's steps into as few dispatches as the catalog of rows allows.
//
// Every step keeps a handler of its own, so a branch may enter a row anywhere.
#include <algorithm>

#include "vm/interpreter/catalog.hpp"
#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {
namespace {

/// Gives `steps[0]` the best of `rows`, which all suit its first `matched` steps. `dispatches`
/// counts them from each step to the routine's end.
void find_row(std::span<Step> steps, std::span<uint32_t> dispatches, std::span<const Row> rows,
              size_t matched) {
  if (rows.empty()) return;
  const bool whole = matched == max_fused || rows.front()[matched] == Shape();
  if (whole && 1 + dispatches[matched] <= dispatches[0]) {
    dispatches[0] = 1 + dispatches[matched];
    steps[0].fused = static_cast<uint8_t>(matched);
    steps[0].row = static_cast<uint16_t>(rows.data() - fused_catalog.keys.data());
  }
  if (matched == max_fused || matched == steps.size()) return;
  const auto extend = [&](Shape shape) {
    const auto at_position = [&](const Row& row) { return row[matched]; };
    find_row(steps, dispatches, std::ranges::equal_range(rows, shape, {}, at_position),
             matched + 1);
  };
  const Shape shape = steps[matched].shape();
  if (shape.result() == Place::accumulator) extend(shape.with_result(Place::both));
  if (shape != Shape()) extend(shape);
}

}  // namespace

void fuse(Routine& routine) {
  const std::span<Step> steps = routine.steps;
  std::vector<uint32_t> dispatches(steps.size() + 1);
  for (size_t first = steps.size(); first-- > 0;) {
    dispatches[first] = 1 + dispatches[first + 1];
    find_row(steps.subspan(first), std::span(dispatches).subspan(first), fused_catalog.keys, 0);
  }
}

}  // namespace ferry::interpreter
