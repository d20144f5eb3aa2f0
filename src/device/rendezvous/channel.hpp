#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "host/rendezvous/handshake.hpp"
#include "host/rendezvous/tcp.hpp"
#include "softmrc/rendezvous.hpp"

namespace mrc {

// A TCP stream after its handshake. A record is a 32-bit length in network order, then a sealed
// kind byte and text.
class Rendezvous::State {
 public:
  State(host::TcpStream stream, const host::KeyExchange& keys, std::chrono::milliseconds timeout);

  void send(std::string_view message);
  std::string receive();
  void refuse(std::string_view reason);

  const host::TcpStream& stream() const { return stream_; }
  host::TcpStream& stream() { return stream_; }

 private:
  enum class Kind : uint8_t { message, refusal };
  struct Record {
    Kind kind;
    std::string text;
  };

  void write(Kind kind, std::string_view text);
  Record read(host::Deadline deadline);
  std::string find_refusal(std::string_view otherwise);
  [[noreturn]] void fail(std::string_view cause);

  host::TcpStream stream_;
  host::Cipher outbound_;
  host::Cipher inbound_;
  std::chrono::milliseconds timeout_;
  std::string failure_;  // half a record may have passed, so nothing can follow one
};

}  // namespace mrc
