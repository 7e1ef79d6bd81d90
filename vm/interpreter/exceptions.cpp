// Throws exceptions, and unwinds interpreted calls to the clause that catches one.
#include <array>
#include <cstring>

#include "common/wasm/exception.hpp"
#include "common/wasm/limits.hpp"
#include "vm/interpreter/dispatch.hpp"
#include "vm/interpreter/execution.hpp"
#include "vm/interpreter/shape.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::interpreter {
namespace {

using PayloadBuffer = std::array<uint32_t, module_limits::arity * payload_words(ValueType::v128)>;

/// Gives the slot after the payload.
[[gnu::noinline]] std::byte* unpack_payload(Value exception, std::span<const ValueType> types,
                                            std::byte* slot) {
  PayloadBuffer buffer;
  read_payload(exception, std::span(buffer).first(payload_words(types)));
  const uint32_t* word = buffer.data();
  for (const ValueType type : types) {
    std::memcpy(slot, word, size_of(type));
    word += payload_words(type);
    slot += slot_size(type);
  }
  return slot;
}

}  // namespace

Trap run_throw(Thread& thread, const std::byte* pc, uint32_t tag, const std::byte* operands) {
  const Instance& instance = thread.instance();
  PayloadBuffer buffer;
  uint32_t* word = buffer.data();
  for (const ValueType type : instance.module().type_of_tag(tag).parameters) {
    std::memcpy(word, operands, size_of(type));
    word += payload_words(type);
    operands += slot_size(type);
  }
  try {
    const std::optional<Value> exception =
        make_exception(instance.tag_ids()[tag], {buffer.data(), word});
    return exception ? thread.throw_at(pc, *exception) : Trap::too_many_exceptions;
  } catch (const std::exception& error) {
    // Nothing may unwind through a handler.
    return thread.fail(error.what());
  }
}

Trap run_throw_ref(Thread& thread, const std::byte* operands) {
  const auto exception = read<Value>(operands);
  return tag_id_of(exception) != 0 ? thread.rethrow(exception) : Trap::null_exception;
}

bool unwind(ThreadState& state) {
  const uint32_t tag_id = tag_id_of(state.thread->exception());
  // After a detour this `pc` is in no function, so the search begins with the caller.
  Caller at{state.pc, state.frame};
  Caller* top = state.callers_top;
  while (true) {
    if (const auto [clause, target] = state.instance->find_catch(at.pc, tag_id);
        clause != nullptr) {
      const Value exception = state.thread->catch_exception();
      std::byte* slot = at.frame + clause->slot;
      if (clause->payload != nullptr)
        slot = unpack_payload(exception, clause->payload->parameters, slot);
      if (clause->with_reference) write(slot, exception);
      state.callers_top = top;
      state.pc = target;
      state.frame = at.frame;
      return true;
    }
    at = *--top;
    if (at.pc == exit_point()) return false;
    --at.pc;  // The byte before the return address is in the call.
  }
}

}  // namespace ferry::interpreter
