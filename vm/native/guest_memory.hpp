// A program's linear memory, as compiled code sees it.
#pragma once

#include <cstdint>
#include <optional>

namespace ferry {

/// No address plus offset reaches past this, so compiled code checks no bounds.
inline constexpr uint64_t guest_reservation = uint64_t{8} << 30;

enum class Fault : uint8_t {
  resume,         ///< The page is accessible now.
  out_of_bounds,  ///< The call ends with that trap.
  abandon,        ///< The call ends as abandoned.
};

class GuestMemory {
 public:
  virtual ~GuestMemory() = default;

  /// The start of `guest_reservation` bytes that never move. Any page of them may be inaccessible,
  /// and those past the memory's size or in the module's null guard must be.
  virtual uint8_t* base() = 0;

  /// The size in WebAssembly pages. Read when a call starts and after `grow`.
  virtual uint32_t pages() = 0;

  /// Returns the old size, or nothing if the device would refuse too. One thread calls at a time.
  /// Throwing abandons the call.
  virtual std::optional<uint32_t> grow(uint32_t delta) = 0;

  /// Called for a fault anywhere in the reservation while a call runs, from the SIGSEGV handler of
  /// the thread that faulted, and so from several threads at once. That thread was running guest
  /// code or copying guest bytes and holds none of the C library's locks, so this may block and
  /// allocate. It has 256 KiB of stack, and must not fault itself.
  virtual Fault fault(uint64_t offset, bool is_write) noexcept = 0;
};

}  // namespace ferry
