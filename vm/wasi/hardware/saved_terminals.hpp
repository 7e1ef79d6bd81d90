// The settings that the user's terminals had before a guest changed them.
#pragma once

#include <array>
#include <vector>

#include "vm/wasi/file_table.hpp"

namespace ferry::wasi {

class SavedTerminals {
 public:
  /// Call it before each change. It keeps the first settings of a standard stream or of the
  /// controlling terminal. A serial port is not kept, since that would hold it open.
  void save(const OpenFile& terminal);
  void restore();

 private:
  struct Saved {
    Descriptor terminal;
    unsigned device = 0;
    std::array<uint32_t, 11> settings = {};  ///< A termios2, whose header clashes with termios.h.
  };
  std::vector<Saved> saved_;
};

}  // namespace ferry::wasi
