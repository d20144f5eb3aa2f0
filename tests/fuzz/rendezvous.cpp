// The rendezvous, over loopback. The input plays the other end: a stranger who sends it as it is, or a peer
// with the token, who seals the records that it lists. Its first byte says which, and who calls whom.

#include "softmrc/rendezvous.hpp"

#include <sys/socket.h>

#include <thread>

#include "api/cpp/offer.hpp"
#include "base/os/host_port.hpp"
#include "base/os/socket_server.hpp"
#include "base/os/tcp.hpp"
#include "base/text/printable.hpp"
#include "device/rendezvous/handshake.hpp"
#include "target.hpp"

namespace mrc::fuzz::rendezvous {
namespace {

using device::KeyExchange;

enum class Mode : uint8_t { stranger_calls, stranger_answers, peer_calls, peer_answers, message };
enum class Record : uint8_t { sealed, unsealed, unframed, count };

const RendezvousOptions kOptions{.token = "fuzz", .timeout = std::chrono::hours(1)};

// Whatever parses must survive being written and read again.
void check_message(std::string_view message) {
  if (const auto offer = accepted<Error>([&] { return api::decode_offer(message); }))
    MRC_CHECK(encode(api::decode_offer(encode(*offer))) == encode(*offer));
  if (const auto findings = accepted<Error>([&] { return api::decode_findings(message); }))
    MRC_CHECK(encode(api::decode_findings(encode(*findings))) == encode(*findings));
  if (const auto endpoint = accepted([&] { return parse_host_port(message); }))
    MRC_CHECK(!endpoint->host.empty());
  const std::string safe = printable(message);
  MRC_CHECK(printable(safe) == safe &&
            std::none_of(safe.begin(), safe.end(), [](unsigned char letter) { return letter < ' '; }));
}

class OtherEnd {
 public:
  OtherEnd(Mode mode, std::string_view script) : mode_(mode), script_(script) {}

  bool calls() const { return mode_ == Mode::stranger_calls || mode_ == Mode::peer_calls; }
  bool has_token() const { return mode_ >= Mode::peer_calls; }
  // The sound messages before the first record that is not one.
  const std::vector<std::string>& messages() const { return messages_; }

  void play(TcpStream stream) {
    // Closing then resets the connection, which would otherwise hold its port for a minute.
    const linger at_once{.l_onoff = 1};
    setsockopt(stream.descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    stream.write(has_token() ? records(shake_hands(stream)) : std::string(script_.rest()), kNoDeadline);
    shutdown(stream.descriptor(), SHUT_WR);
    stream_ = std::move(stream);
  }

 private:
  device::Cipher shake_hands(TcpStream& stream) const {
    KeyExchange keys = device::start_handshake(
        calls() ? KeyExchange::Role::caller : KeyExchange::Role::listener, kOptions.token);
    stream.write(hello_of(keys), kNoDeadline);
    device::check_preamble(stream.read(device::kPreamble.size(), kNoDeadline));
    take_share(keys, stream.read(KeyExchange::kShareSize, kNoDeadline));
    stream.write(keys.proof(), kNoDeadline);
    MRC_CHECK(keys.is_peers_proof(stream.read(KeyExchange::kProofSize, kNoDeadline)));
    return device::Cipher(keys.outbound());
  }

  std::string records(device::Cipher cipher) {
    std::string bytes;
    for (bool sound = true; !script_.done();) {
      const auto record = static_cast<Record>(script_.byte() % static_cast<int>(Record::count));
      const std::string_view plain = script_.take(script_.byte());
      if (record == Record::unframed) return bytes.append(plain);
      const std::string body = record == Record::sealed ? cipher.seal(plain) : std::string(plain);
      const uint32_t length = htonl(static_cast<uint32_t>(body.size()));
      bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(body);
      sound = sound && record == Record::sealed && plain.starts_with('\0');
      if (sound) messages_.emplace_back(plain.substr(1));
    }
    return bytes;
  }

  Mode mode_;
  Script script_;
  std::vector<std::string> messages_;
  std::optional<TcpStream> stream_;
};

std::optional<Rendezvous> answer(OtherEnd& other) {
  Listener listener("127.0.0.1:0", kOptions);  // a new one, which no wrong guess has slowed
  const auto address = resolve(parse_host_port(listener.address()));
  const std::jthread thread([&] { other.play(TcpStream::connect(address, kNoDeadline)); });
  return accepted<Error>([&] { return listener.accept([](const std::string& why) { throw Error(why); }); });
}

std::optional<Rendezvous> call(OtherEnd& other) {
  static const FileDescriptor socket = [] {
    int error = 0;
    return tcp_listen(resolve({"127.0.0.1", 0}).front(), error);
  }();
  const std::jthread thread([&] {
    pollfd watched{.fd = socket.get(), .events = POLLIN};
    poll_until({&watched, 1}, kNoDeadline);
    Incoming incoming = accept_call(socket.get());
    other.play({std::move(incoming.socket), incoming.peer});
  });
  const std::string address = host_port_text(SocketAddress::local_of(socket.get()));
  return accepted<Error>([&] { return Rendezvous::dial(address, kOptions); });
}

std::string failure_of(Rendezvous& channel) {
  try {
    channel.receive();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

void test(std::string_view input) {
  Script script(input);
  const auto mode = static_cast<Mode>(std::min(script.byte(), static_cast<uint8_t>(Mode::message)));
  if (mode == Mode::message) return check_message(script.rest());

  OtherEnd other(mode, script.rest());
  std::optional<Rendezvous> channel = other.calls() ? answer(other) : call(other);
  MRC_CHECK(channel.has_value() == other.has_token());
  if (!channel) return;
  for (const std::string& message : other.messages()) MRC_CHECK(channel->receive() == message);
  const std::string failure = failure_of(*channel);
  MRC_CHECK(!failure.empty() && printable(failure) == failure && failure_of(*channel) == failure);
}

Seeds seeds() {
  const auto first = [](Mode mode) { return std::string(1, static_cast<char>(mode)); };
  const auto sealed = [](char kind, const std::string& text) {
    return std::string{static_cast<char>(Record::sealed), static_cast<char>(text.size() + 1), kind} + text;
  };
  const api::Offer::Plane plane{parse_ip_address("fd00::1").value(), 4971};
  const std::string offer = encode(api::Offer{
      .identity = 1, .qpn = 3, .window_bytes = 9, .mtu = 4096, .mpr = 8, .planes = {plane, plane}});
  const std::string findings = encode(api::Findings{.reachable = 3, .mtu = 1024});
  const std::string hello =
      hello_of(device::start_handshake(KeyExchange::Role::caller, "other")) + std::string(32, 'p');
  const std::string talk = sealed(0, "open") + sealed(0, findings) + sealed(1, "no room for 2 µs");
  return {first(Mode::stranger_calls) + hello, first(Mode::stranger_answers) + hello,
          first(Mode::peer_calls) + talk,      first(Mode::peer_answers) + talk,
          first(Mode::message) + offer,        first(Mode::message) + findings,
          first(Mode::message) + "[::1]:4971", first(Mode::message) + "host:1"};
}

}  // namespace
}  // namespace mrc::fuzz::rendezvous

const mrc::fuzz::Target mrc::fuzz::kRendezvous{"rendezvous", rendezvous::test, rendezvous::seeds, 600, false};
