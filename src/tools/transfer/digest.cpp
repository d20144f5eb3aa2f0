#include "tools/transfer/digest.hpp"

#include <fmt/core.h>
#include <xxhash.h>
#ifdef MRC_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include <cstring>
#include <new>

namespace mrc::transfer {

void Digest::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

Digest::Digest() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Digest::update(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  length_ += bytes.size();
}

EndMark Digest::end_mark() const {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(state_.get()));
  EndMark mark{.length = length_};
  std::memcpy(mark.digest.data(), &canonical, sizeof canonical);
  return mark;
}

std::string Digest::text() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace mrc::transfer
