// What a Channel needs of TLS. It does no input or output itself.
#pragma once

#include <string>
#include <string_view>

namespace ferry {

/// Failures throw Error. Bytes for the other side are appended to `wire`.
class Cipher {
 public:
  virtual ~Cipher() = default;

  /// Whether the handshake is over, and the other side is trusted.
  virtual bool established() const = 0;
  /// Only once established.
  virtual void seal(std::string_view plain, std::string& wire) = 0;
  /// How many bytes `seal` makes of so many.
  virtual size_t sealed_size(size_t plain) const = 0;
  /// Advances the handshake, and gives the text of the records that `received` completes.
  virtual std::string open(std::string_view received, std::string& wire) = 0;
};

}  // namespace ferry
