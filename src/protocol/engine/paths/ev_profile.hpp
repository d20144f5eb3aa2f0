#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/core/address.hpp"
#include "protocol/engine/types.hpp"

namespace mrc::engine {

enum class EvFormat : uint8_t { ecmp, structured, srv6 };

// Filled from the top bit. ECMP: the source port. Structured: 16 bits of flow label, then the port.
// SRv6: the outer destination, then the routing header's entry, or zeros for no routing header.
using EvValue = std::array<uint8_t, 32>;

struct Ev {
  EvValue value{};
  uint8_t plane = 0;
};

EvValue ecmp_ev(uint16_t source_port);
EvValue structured_ev(uint32_t label_and_port);

// One field of a generated EV: a number from `min` to `max`, laid over the `mask` bits of `initial`.
struct EvField {
  uint32_t width = 0;
  uint32_t initial = 0;
  uint32_t min = 0;
  uint32_t max = 0;
  uint32_t mask = 0;
};

// How a network cuts its EVs into fields.
struct EvLayout {
  EvFormat format = EvFormat::ecmp;
  std::vector<uint32_t> widths;
};

// Expands a compact EV: the fields' variable bits, back to back. Throws BadInput.
EvValue expand_ev(const EvLayout& layout, std::span<const EvField> fields, std::span<const uint8_t> compact);

// A fixed list of EVs, ordered by plane. Any number of QPs and NICs share one, each QP drawing its
// own set from it. The factories throw BadInput.
class EvProfile {
 public:
  using Pointer = std::shared_ptr<const EvProfile>;
  static constexpr size_t kMaxSize = 8192;

  // For SRv6 the values are meant to be laid over a QP's route of four F3216 uSIDs: the plane goes
  // into the top four bits of each, and a number below `per_plane` into the second, the spine.
  static Pointer automatic(EvFormat format, unsigned planes, unsigned per_plane = 256);
  static Pointer listed(EvFormat format, std::vector<Ev> evs);
  // Repeats a value on a plane only once all that the fields allow are used.
  static Pointer generated(const EvLayout& layout, std::span<const EvField> fields, unsigned planes,
                           unsigned per_plane, uint64_t seed);

  EvFormat format() const { return format_; }
  unsigned size() const { return static_cast<unsigned>(values_.size()); }
  unsigned first_on(unsigned plane) const { return first_[plane]; }
  unsigned count_on(unsigned plane) const { return first_[plane + 1] - first_[plane]; }
  PortMask planes() const { return planes_; }

  uint8_t plane(unsigned ev) const { return headers_[ev].plane; }
  wire::Entropy entropy(unsigned ev) const { return headers_[ev].entropy; }
  // The first EV with the same value and plane. A profile repeats them where it has more EVs than paths.
  uint16_t route(unsigned ev) const { return headers_[ev].route; }
  const EvValue& value(unsigned ev) const { return values_[ev]; }

  // Whether `echo` is what a packet sent on `ev` comes back as. IPv4 has no flow label to echo.
  bool is_echo(unsigned ev, wire::Entropy echo) const {
    const wire::Entropy sent = entropy(ev);
    if (((sent ^ echo) & 0xffff) != 0) return false;
    return format_ != EvFormat::structured || sent == echo || echo >> 16 == 0;
  }

  // Under SRv6 each EV has a source port of its own.
  std::optional<uint16_t> srv6_ev_with_port(uint16_t port) const;

  // SRv6: the outer destination of `ev`, for a QP whose part of the address is `route`.
  Ipv6Bytes destination(unsigned ev, const Ipv6Bytes& route) const;

  // Sends `out` on `ev`.
  void direct(unsigned ev, Outgoing& out) const {
    out.profile = this;
    out.ev = static_cast<uint16_t>(ev);
    out.entropy = entropy(ev);
    out.port = plane(ev);
  }

 private:
  // Apart from the values, so that the per-packet part stays in cache.
  struct Header {
    wire::Entropy entropy;
    uint16_t route;
    uint8_t plane;
  };

  EvProfile() = default;

  std::vector<Header> headers_;
  std::vector<EvValue> values_;
  std::array<uint16_t, kMaxPlanes + 1> first_{};
  PortMask planes_ = 0;
  EvFormat format_ = EvFormat::ecmp;
};

}  // namespace mrc::engine
