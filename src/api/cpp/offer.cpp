#include "api/cpp/offer.hpp"

#include <algorithm>
#include <bit>

#include "protocol/wire/packet.hpp"
#include "softmrc/device.hpp"

namespace mrc::api {
namespace {

constexpr std::string_view kOfferTag = "softmrc connect 2\n";

class Writer {
 public:
  template <class... Numbers>
  void operator()(const Numbers&... numbers) {
    (put(static_cast<uint64_t>(numbers), sizeof numbers), ...);
  }
  std::string bytes;

 private:
  void put(uint64_t number, size_t size) {
    while (size-- > 0) bytes += static_cast<char>(number >> 8 * size);
  }
};

void require(bool holds) {
  if (!holds) throw Error("connecting: the peer sent a malformed message");
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class... Numbers>
  void operator()(Numbers&... numbers) {
    ((numbers = static_cast<Numbers>(get(sizeof numbers))), ...);
  }
  bool done() const { return rest_.empty(); }

 private:
  uint64_t get(size_t size) {
    require(rest_.size() >= size);
    uint64_t number = 0;
    for (const char byte : rest_.substr(0, size)) number = number << 8 | static_cast<uint8_t>(byte);
    rest_.remove_prefix(size);
    return number;
  }

  std::string_view rest_;
};

// One list of fields serves for writing and for reading.
void offer_fields(auto& visit, auto& offer) {
  visit(offer.identity, offer.qpn, offer.first_psn, offer.window_bytes, offer.mtu, offer.mpr,
        offer.max_immediates, offer.trim_nacks, offer.encryption);
  for (auto& byte : offer.secret.bytes) visit(byte);
}

void plane_fields(auto& visit, auto& plane) {
  visit(plane.ip.version, plane.port);
  for (auto& byte : plane.ip.bytes) visit(byte);
}

bool is_mtu(uint16_t mtu) { return std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096; }

}  // namespace

std::string encode(const Offer& offer) {
  Writer writer;
  offer_fields(writer, offer);
  for (const Offer::Plane& plane : offer.planes) plane_fields(writer, plane);
  return std::string{kOfferTag} + writer.bytes;
}

Offer decode_offer(std::string_view message) {
  if (!message.starts_with(kOfferTag))
    throw Error("connecting: the peer is not connecting, or runs another version of SoftMRC");
  Reader reader(message.substr(kOfferTag.size()));
  Offer offer;
  offer_fields(reader, offer);
  while (!reader.done()) {
    require(offer.planes.size() < kMaxPlanes);
    Offer::Plane& plane = offer.planes.emplace_back();
    plane_fields(reader, plane);
    require((plane.ip.version == IpVersion::v4 || plane.ip.version == IpVersion::v6) && plane.port != 0);
  }
  require(offer.identity != 0 && offer.qpn > wire::kEndpointQpn &&
          std::max(offer.qpn, offer.first_psn) <= wire::kMask24);
  require(offer.window_bytes > 0 && offer.window_bytes <= INT32_MAX && offer.mpr > 0 &&
          offer.encryption <= Encryption::off && !offer.planes.empty() && is_mtu(offer.mtu));
  return offer;
}

std::string encode(const Findings& findings) {
  Writer writer;
  writer(findings.reachable, findings.mtu);
  return writer.bytes;
}

Findings decode_findings(std::string_view message) {
  Reader reader(message);
  Findings findings;
  reader(findings.reachable, findings.mtu);
  require(reader.done() && is_mtu(findings.mtu));
  return findings;
}

}  // namespace mrc::api
