#include "vm/offload/sync/page_sample.hpp"

#include <array>

#include "common/protocol/wire.hpp"

namespace ferry {

void PageSample::add(const uint8_t* now, const uint8_t* before) {
  // Another thread of a team may be writing to the page.
  std::array<uint8_t, sync_page_size> steady;
  std::memcpy(steady.data(), now, steady.size());
  patch_.changes(ByteSpan::of_page(added_++), steady.data(), before);
}

double PageSample::density(bool compress) {
  if (added_ == 0) return 1;
  wire::Blob blob;
  wire::pack(patch_.take(), compress, blob);
  return static_cast<double>(blob.data().size()) / (added_ * double{sync_page_size});
}

}  // namespace ferry
