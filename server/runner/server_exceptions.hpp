// Exceptions on the server, where a tag's id is one more than its index.
#pragma once

#include "common/wasm/module.hpp"
#include "server/runner/guest_thread.hpp"

namespace ferry {

/// Performs FERRY_THROW, FERRY_THROW_REF or FERRY_CATCH, with the arguments of `serve`.
Trap serve_exception(GuestThread& thread, FerryService service, uint32_t tag, uint32_t length,
                     uint64_t* words, FerryMark* place);

/// For a call that an exception has ended. `exception` is null if it had to leave an OpenMP body.
Outcome outcome_of_exception(const Module& module, Value exception);

}  // namespace ferry
