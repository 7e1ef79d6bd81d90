#include "server/runner/server_exceptions.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "vm/native/caught.hpp"

namespace ferry {

Trap serve_exception(GuestThread& thread, FerryService service, uint32_t tag, uint32_t length,
                     uint64_t* words, FerryMark* place) {
  if (service == FERRY_THROW) {
    const std::optional<Value> made =
        make_exception(tag + 1, {reinterpret_cast<const uint32_t*>(words), length});
    if (!made) return Trap::too_many_exceptions;
    thread.exception = *made;
  } else if (service == FERRY_THROW_REF) {
    thread.exception = {words[0], words[1]};
    if (tag_id_of(thread.exception) == 0) return Trap::null_exception;
  } else if (tag == UINT32_MAX || tag + 1 == tag_id_of(thread.exception)) {
    thread.trace().erase(place + 1);
    unpack_caught(std::exchange(thread.exception, {}), length, words);
  }
  return Trap::none;
}

Outcome outcome_of_exception(const Module& module, Value exception) {
  const uint32_t tag = tag_id_of(exception) - 1;
  if (tag >= module.tags.size()) {
    return {Outcome::Kind::trap, Trap::uncaught_exception,
            std::string(describe(Trap::uncaught_exception))};
  }
  const std::vector<ValueType>& types = module.type_of_tag(tag).parameters;
  if (std::ranges::any_of(types, is_reference)) {
    return {Outcome::Kind::host_call, Trap::none, "an exception that holds a reference"};
  }
  std::vector<uint32_t> payload(payload_words(types));
  read_payload(exception, payload);
  Outcome outcome{.kind = Outcome::Kind::exception, .reason = "an exception", .tag = tag};
  const uint32_t* word = payload.data();
  for (const ValueType type : types) {
    uint64_t halves[2] = {};
    std::memcpy(halves, word, payload_words(type) * sizeof *word);
    outcome.results.push_back({halves[0], halves[1]});
    word += payload_words(type);
  }
  return outcome;
}

}  // namespace ferry
