#include "device/encryption/key_exchange.hpp"

#include <gtest/gtest.h>

namespace mrc::device {
namespace {

using Role = KeyExchange::Role;

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(at, 2)), nullptr, 16));
  return bytes;
}

Secret scalar_of(std::string_view hex) {
  Secret scalar;
  std::ranges::copy(from_hex(hex), scalar.bytes.begin());
  return scalar;
}

struct Exchanged {
  Exchanged(const KeyExchange::Inputs& callers, const KeyExchange::Inputs& listeners)
      : caller(Role::caller, callers), listener(Role::listener, listeners) {
    EXPECT_TRUE(caller.take_share(listener.share()));
    EXPECT_TRUE(listener.take_share(caller.share()));
  }
  KeyExchange caller;
  KeyExchange listener;
};

const KeyExchange::Inputs kInputs{"one", "here"};

// The values are the test vector for ristretto255 and SHA-512 in draft-irtf-cfrg-cpace, by Abdalla, Haase and
// Hesse.
TEST(KeyExchange, GivesTheSharesAndTheKeyOfTheCpaceDraft) {
  const std::string channel = from_hex("6f630b425f726573706f6e6465720b415f696e69746961746f72");
  const std::string session = from_hex("7e4b4791d6a8ef019b936c79fb7f2c57");
  const KeyExchange::Inputs inputs{"Password", channel, session, "ADa", "ADb"};
  KeyExchange a(Role::caller, inputs,
                scalar_of("da3d23700a9e5699258aef94dc060dfda5ebb61f02a5ea77fad53f4ff0976d08"));
  KeyExchange b(Role::listener, inputs,
                scalar_of("d2316b454718c35362d83d69df6320f38578ed5984651435e2949762d900b80d"));
  EXPECT_EQ(a.share(), from_hex("d40fb265a7abeaee7939d91a585fe59f7053f982c296ec413c624c669308f87a"));
  EXPECT_EQ(b.share(), from_hex("08bcf6e9777a9c313a3db6daa510f2d398403319c2341bd506a92e672eb7e307"));
  ASSERT_TRUE(a.take_share(b.share()));
  ASSERT_TRUE(b.take_share(a.share()));
  const std::string key = from_hex(
      "4c5469a16b2364c4b944ebc1a79e51d1674ad47db26e8718154f59faebfaa52d"
      "8346f30aa58377117eb20d527f2cbc5c76381f7fd372e89df8239f87f2e02ed1");
  EXPECT_EQ(a.session_key().text(), key);
  EXPECT_EQ(b.session_key().text(), key);
}

TEST(KeyExchange, RefusesTheIdentityPointsOffTheCurveAndASecondShare) {
  const std::string sound = KeyExchange(Role::caller, kInputs).share();
  for (const std::string& share :
       {std::string(32, '\0'), std::string(32, '\xff'), sound.substr(1),
        from_hex("2b3c6b8c4f3800e7aef6864025b4ed79bd599117e427c41bd47d93d654b4a51c")})
    EXPECT_FALSE(KeyExchange(Role::listener, kInputs).take_share(share));
  KeyExchange listener(Role::listener, kInputs);
  EXPECT_TRUE(listener.take_share(sound));
  EXPECT_FALSE(listener.take_share(sound));
}

TEST(KeyExchange, ProofsAndSecretsAgreeOnlyWithTheSameTokenAndChannel) {
  const Exchanged same(kInputs, kInputs);
  EXPECT_TRUE(same.listener.is_peers_proof(same.caller.proof()));
  EXPECT_TRUE(same.caller.is_peers_proof(same.listener.proof()));
  EXPECT_EQ(same.caller.outbound().bytes, same.listener.inbound().bytes);
  EXPECT_NE(same.caller.outbound().bytes, same.caller.inbound().bytes);
  EXPECT_NE(same.caller.outbound().text(), same.caller.proof());
  const std::string long_token(300, 'x');
  for (const KeyExchange::Inputs& other : {KeyExchange::Inputs{"two", "here"},
                                           {"one ", "here"},
                                           {"", "here"},
                                           {long_token, "here"},
                                           {"one", "there"}}) {
    const Exchanged different(kInputs, other);
    EXPECT_FALSE(different.listener.is_peers_proof(different.caller.proof()));
    EXPECT_FALSE(different.caller.is_peers_proof(different.listener.proof()));
  }
}

TEST(KeyExchange, AReflectedProofFails) {
  KeyExchange caller(Role::caller, kInputs);
  ASSERT_TRUE(caller.take_share(caller.share()));
  EXPECT_FALSE(caller.is_peers_proof(caller.proof()));
}

TEST(KeyExchange, AReplayedProofFails) {
  const Exchanged recorded(kInputs, kInputs);
  KeyExchange listener(Role::listener, kInputs);
  ASSERT_TRUE(listener.take_share(recorded.caller.share()));
  EXPECT_FALSE(listener.is_peers_proof(recorded.caller.proof()));
}

}  // namespace
}  // namespace mrc::device
