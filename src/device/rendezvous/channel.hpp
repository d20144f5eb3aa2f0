#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/os/tcp.hpp"
#include "device/rendezvous/handshake.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc {

// A TCP stream after its handshake. A record is a 32-bit length in network order, then a sealed
// kind byte and text.
class Rendezvous::State {
 public:
  State(TcpStream stream, const device::KeyExchange& keys, std::chrono::milliseconds timeout);

  void send(std::string_view message);
  std::string receive();
  void refuse(std::string_view reason);

  const TcpStream& stream() const { return stream_; }
  TcpStream& stream() { return stream_; }

 private:
  enum class Kind : uint8_t { message, refusal };
  struct Record {
    Kind kind;
    std::string text;
  };

  void write(Kind kind, std::string_view text);
  Record read(Deadline deadline);
  std::string find_refusal(std::string_view otherwise);
  [[noreturn]] void fail(std::string_view cause);

  TcpStream stream_;
  device::Cipher outbound_;
  device::Cipher inbound_;
  std::chrono::milliseconds timeout_;
  std::string failure_;  // half a record may have passed, so nothing can follow one
};

}  // namespace mrc
