// Hands an exception to the compiled code that catches it.
#pragma once

#include "common/wasm/exception.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

/// Writes what FERRY_CATCH gives, for a payload of this length.
inline void unpack_caught(Value exception, uint32_t length, FerryU64* words) {
  words[0] = exception.low;
  words[1] = exception.high;
  read_payload(exception, {reinterpret_cast<uint32_t*>(words + 2), length});
}

}  // namespace ferry
