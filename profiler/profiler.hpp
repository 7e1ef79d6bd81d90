// The static profiler's entry points. Time and memory are bounded for any valid module: past a
// limit, functions are described less sharply.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/profile/profile.hpp"
#include "common/protocol/profile/proof.hpp"
#include "common/wasm/module.hpp"

namespace ferry {

/// Only what a device needs, which is the candidates; or all that is known.
enum class Detail : uint8_t { candidates, everything };

/// Analyses the bytecode, with the facts that `ferry cc` left in it, if any. It does not look at an
/// embedded profile. Throws Error only if those facts are malformed.
Profile profile_module(const Module& module, Detail detail = Detail::everything);

/// "read", "write" or "read-write".
std::string_view access_name(bool read, bool write);

/// As docs/profile.schema.json describes it, on one line.
std::string to_json(const Profile& profile, const Module& module,
                    Detail detail = Detail::everything);

/// Nothing if some access cannot be bounded, or the function may call an import, call indirectly,
/// recurse or grow the memory. `stack_pointer_global` is the global whose value the device gives to
/// proven_ranges, from find_c_stack. Uses no names, facts or profile.
std::optional<ProvenFootprint> proven_footprint(const Module& module, uint32_t function,
                                                std::optional<uint32_t> stack_pointer_global);
std::string to_json(const ProvenFootprint& footprint);

/// The last step of `ferry cc`. `linked` is the output of wasm-ld with --emit-relocs. The result
/// has the profile in its custom section, and lacks the facts, symbols and relocations, the zeroes
/// of .bss and, unless kept, DWARF.
std::vector<uint8_t> embed_profile(std::vector<uint8_t> linked, bool keep_debug_sections = false);

}  // namespace ferry
