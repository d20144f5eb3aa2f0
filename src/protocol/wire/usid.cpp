#include "protocol/wire/usid.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/wire/bytes.hpp"
#include "softmrc/error.hpp"

namespace mrc::wire {

Ipv6Bytes make_container(UsidFormat format, uint32_t block, std::span<const Usid> usids) {
  if (format == UsidFormat::f1616 && block > 0xffff)
    throw BadInput(fmt::format("the locator block {:#x} is wider than the 16 bits of F1616", block));
  if (usids.size() > usid_capacity(format))
    throw BadInput(fmt::format("a path of {} uSIDs does not fit in a container of {}", usids.size(),
                               usid_capacity(format)));

  Ipv6Bytes container{};
  store32(container.data(), format == UsidFormat::f3216 ? block : block << 16);
  uint8_t* at = container.data() + block_size(format);
  for (const Usid usid : usids) {
    if (usid == 0) throw BadInput("the uSID 0 ends a container and cannot name a hop");
    store16(at, usid);
    at += sizeof usid;
  }
  return container;
}

uint32_t locator_block(UsidFormat format, const Ipv6Bytes& container) {
  return format == UsidFormat::f3216 ? load32(container.data()) : load16(container.data());
}

Usid usid_at(UsidFormat format, const Ipv6Bytes& container, uint32_t index) {
  if (index >= usid_capacity(format)) return 0;
  return load16(container.data() + block_size(format) + index * sizeof(Usid));
}

bool shift_usids(UsidFormat format, std::span<uint8_t, 16> container) {
  const auto usids = container.subspan(block_size(format));
  const auto later = usids.subspan(sizeof(Usid));
  if (std::all_of(later.begin(), later.end(), [](uint8_t byte) { return byte == 0; })) return false;
  store16(std::copy(later.begin(), later.end(), usids.data()), 0);
  return true;
}

}  // namespace mrc::wire
