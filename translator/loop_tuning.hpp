// Puts innermost loops into the form that a C compiler vectorises.
#pragma once

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// Gives each counted loop a twin with one 64-bit counter and 64-bit addresses, which runs when a
/// check on entry shows that nothing wraps around. This is the last pass: the new blocks come after
/// the others, against rule 1, and the address of an access may now be an i64 below 2^32, in the
/// form `(first + moved) + constant`.
void tune_loops(Function& function);

}  // namespace ferry::ir
