// A guest's list of buffers, as the host's system calls take it.
#include "vm/wasi/buffers.hpp"

#include <climits>

namespace ferry::wasi {

Buffers::Buffers(Call& call, Address list, uint32_t count, Direction direction) {
  require(count <= IOV_MAX, EINVAL);
  for (const auto [address, size] : call.load_array<Buffer>(list, count)) {
    if (size == 0) continue;
    const uint8_t* bytes = direction == Direction::into_guest ? call.output(address, size).data()
                                                              : call.input(address, size).data();
    pieces_.push_back({const_cast<uint8_t*>(bytes), size});
  }
}

size_t Buffers::remaining(size_t limit) const {
  size_t size = 0;
  for (const iovec& piece : pieces_) size += std::min(piece.iov_len, limit - size);
  return size;
}

std::vector<iovec> Buffers::next(size_t limit) const {
  std::vector<iovec> front;
  for (auto piece = pieces_.begin(); piece != pieces_.end() && limit > 0; ++piece) {
    front.push_back({piece->iov_base, std::min(piece->iov_len, limit)});
    limit -= front.back().iov_len;
  }
  return front;
}

void Buffers::advance(size_t size) {
  transferred_ += static_cast<uint32_t>(size);
  auto piece = pieces_.begin();
  for (; piece != pieces_.end() && size >= piece->iov_len; ++piece) size -= piece->iov_len;
  pieces_.erase(pieces_.begin(), piece);
  if (size == 0) return;
  pieces_[0] = {static_cast<uint8_t*>(pieces_[0].iov_base) + size, pieces_[0].iov_len - size};
}

}  // namespace ferry::wasi
