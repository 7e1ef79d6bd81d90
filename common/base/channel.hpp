// Messages over a stream socket, each after its length in four little-endian bytes.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/cipher.hpp"
#include "common/base/clock.hpp"
#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"

namespace ferry {

/// The connection has ended, and not for a fault in a message.
class Disconnected : public Error {
 public:
  using Error::Error;
};

/// Nothing here blocks past its deadline, and a wait that runs out loses nothing, so one thread can
/// take over from another in the middle of a message. Failures throw Error.
class Channel {
 public:
  using Message = google::protobuf::MessageLite;
  static constexpr size_t header_bytes = 4;

  explicit Channel(Descriptor socket);

  /// Before any transfer. Then `transfer` until `established`, and only then send.
  void encrypt(std::unique_ptr<Cipher> cipher);
  bool encrypted() const { return cipher_ != nullptr; }
  bool established() const { return !cipher_ || cipher_->established(); }
  /// Refuses incoming messages of more than this, which is at most wire::max_message_bytes.
  void limit_messages(size_t bytes) { max_message_bytes_ = bytes; }
  /// What sending the message would put on the wire.
  size_t wire_size(const Message& message) const;

  /// Queues the message and writes what the socket takes at once.
  void send(const Message& message);
  bool flushed() const { return output_.empty(); }

  /// Gives a message that has already been read whole.
  bool take(Message& message);
  /// Waits until bytes can move either way, and moves them. False at the deadline, or when the
  /// descriptor `other` becomes readable.
  bool transfer(Time deadline, int other = -1);
  /// `transfer` until there is a message to `take`.
  bool receive(Message& message, Time deadline, int other = -1);
  /// `transfer` until all is written.
  bool flush(Time deadline);

  // For a relay, which polls by itself and does not look at messages.
  void send_bytes(std::string_view bytes);
  /// Valid until the next read.
  std::string_view take_bytes();
  /// Reads and writes as poll's `revents` allow.
  void move_bytes(short revents);

  /// Whether part of a message has arrived.
  bool receiving() const { return buffered() != 0; }
  /// The bytes that have arrived, and been decrypted, but not taken.
  size_t buffered() const { return input_end_ - input_start_; }
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t bytes_received() const { return bytes_received_; }
  int socket() const { return socket_.get(); }

 private:
  void write_some();
  void read_some();
  void make_room();

  Descriptor socket_;
  std::unique_ptr<Cipher> cipher_;
  size_t max_message_bytes_;
  std::string output_;
  size_t output_start_ = 0;
  std::string input_;
  size_t input_start_ = 0;
  size_t input_end_ = 0;
  uint64_t bytes_sent_ = 0;
  uint64_t bytes_received_ = 0;
};

}  // namespace ferry
