// Says where an exception goes from each place in a function's code. Only a throw reads it.
#pragma once

#include <cstdint>
#include <vector>

#include "common/wasm/types.hpp"

namespace ferry::interpreter {

inline constexpr uint32_t no_clause = UINT32_MAX;

struct CatchClause {
  const FunctionType* payload = nullptr;  ///< The tag's type, or null to catch every exception.
  uint32_t tag_id = 0;
  uint32_t slot = 0;          ///< Where the payload and the reference go in the frame.
  uint32_t target = 0;        ///< A label, which encoding turns into an offset in the code.
  uint32_t next = no_clause;  ///< The one to try after it, perhaps of an outer try_table.
  bool with_reference = false;
};

struct CatchTable {
  /// The calls and throws from `start` in the code, up to the next range, try `clause` first.
  struct Range {
    uint32_t start;
    uint32_t clause;
  };
  std::vector<Range> ranges;
  std::vector<CatchClause> clauses;
};

}  // namespace ferry::interpreter
