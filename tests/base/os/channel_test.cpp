// The channel, the server loop and the encoding that every socket conversation shares.

#include "base/os/channel.hpp"

#include <gmock/gmock.h>
#include <sys/eventfd.h>

#include <array>

#include "base/os/socket_server.hpp"
#include "base/os/unix_socket.hpp"
#include "base/text/message.hpp"

namespace mrc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Channel, JoinsPiecesAndSplitsLines) {
  auto [near, far] = Channel::make_pair();
  near.write("on", kNoWait);
  EXPECT_FALSE(far.receive_line());
  near.write("e\ntwo\nthr", kNoWait);
  near = Channel();
  EXPECT_EQ(far.receive_line(), "one");
  EXPECT_EQ(far.receive_line(), "two");
  EXPECT_FALSE(far.ended());
  EXPECT_FALSE(far.receive_line());
  EXPECT_THAT(far.failure().what(), HasSubstr("closed"));
  EXPECT_FALSE(far.send_line("no signal ends the test"));
}

TEST(Channel, KeepsWhatTheSocketHasNoRoomFor) {
  auto [near, far] = Channel::make_pair();
  const std::string line(16 << 20, 'x');
  EXPECT_FALSE(near.send_line(line));
  std::optional<std::string> received;
  while (!(received = far.receive_line())) near.flush();
  EXPECT_TRUE(received == line);
}

TEST(Channel, TakesDescriptorsOnlyWhenAsked) {
  auto [near, far] = Channel::make_pair();
  const FileDescriptor event(eventfd(7, EFD_NONBLOCK));
  const std::array sent{event.get(), event.get(), event.get()};
  near.send_line("unwanted", kNoWait, sent);
  EXPECT_EQ(far.receive_line(), "unwanted");
  near.send_line("wanted", kNoWait, sent);
  std::vector<FileDescriptor> received;
  EXPECT_EQ(far.receive_line(kNoWait, &received), "wanted");
  ASSERT_EQ(received.size(), 3U);
  eventfd_t count = 0;
  eventfd_read(received[2].get(), &count);
  EXPECT_EQ(count, 7U);
}

struct EchoCaller {
  Channel channel;
};

// Answers a line of up to eight bytes with many copies of it. It has room for two callers.
class Echo final : SocketServer<EchoCaller> {
 public:
  explicit Echo(size_t copies = 1) : SocketServer(2), copies_(copies) {
    EXPECT_EQ(bind_unix(socket_.get(), name_), 0);
    EXPECT_EQ(listen(socket_.get(), 8), 0);
    listeners = {socket_.get()};
  }

  Channel call(std::string_view opening) const {
    Channel channel = call_unix(SOCK_STREAM, name_, 60s, "calling").value();
    channel.write(opening, kNoWait);
    return channel;
  }
  void settle() {
    for (int count = 0; count < 8; ++count) turn({}, kNoWait);
  }
  void sleep_until_there_is_work() { turn({}); }

  std::vector<std::string> heard;

 private:
  std::optional<EchoCaller> admit(Incoming call) override {
    return EchoCaller{Channel(std::move(call.socket), 8)};
  }
  bool serve(EchoCaller& caller) override {
    if (const std::optional<std::string> line = caller.channel.receive_line()) {
      heard.push_back(*line);
      std::string answer;
      for (size_t copy = 0; copy < copies_; ++copy) answer += *line;
      caller.channel.send_line(answer);
    }
    return true;
  }

  size_t copies_;
  std::string name_ = "@softmrc-test/echo/" + std::to_string(getpid());
  FileDescriptor socket_ = open_unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
};

TEST(SocketServer, AnswersRequestsThatCameTogether) {
  Echo echo;
  Channel caller = echo.call("a\nb\n");
  while (echo.heard.size() < 2) echo.sleep_until_there_is_work();
  EXPECT_EQ(caller.receive_line(), "a");
  EXPECT_EQ(caller.receive_line(), "b");
}

TEST(SocketServer, ACallerThatDoesNotReadHoldsUpOnlyItself) {
  Echo echo(1 << 20);
  const Channel deaf = echo.call("deafdeaf\nagain\n");
  const Channel other = echo.call("other\n");
  echo.settle();
  EXPECT_THAT(echo.heard, ElementsAre("deafdeaf", "other"));
}

TEST(SocketServer, ACallerWaitsForRoomWhichAnOverlongLineMakes) {
  Echo echo;
  const Channel silent = echo.call("");
  Channel wordy = echo.call("12345678");
  Channel third = echo.call("third\n");
  echo.settle();
  EXPECT_FALSE(third.receive_line());
  wordy.write("9", kNoWait);
  echo.settle();
  EXPECT_EQ(third.receive_line(), "third");
  EXPECT_FALSE(wordy.receive_line());
  EXPECT_TRUE(wordy.ended());
}

struct Sample {
  uint64_t large = 0;
  uint8_t small = 5;
  std::array<bool, 2> pair{};
  Duration span{};
};

void fields(auto& visit, Sample& sample) {
  MRC_FIELDS(visit, sample.large, sample.small, sample.pair);
  visit("span_ns", sample.span);
}

TEST(Message, KeepsEveryBitAndRefusesWhatDoesNotFit) {
  const std::string line = encode_message(Sample{UINT64_MAX, 255, {true, false}, -1ns});
  EXPECT_EQ(line, R"({"large":18446744073709551615,"small":255,"pair":[true,false],"span_ns":-1})");
  EXPECT_EQ(encode_message(decode_message<Sample>(line, "")), line);
  for (const char* change : {R"({"small":256})", R"({"small":-1})", R"({"small":1.5})", R"({"small":"1"})",
                             R"({"small":null})", R"({"pair":[true]})", R"({"pair":[1,0]})"}) {
    EXPECT_THROW(decode_message<Sample>(Json::parse(line).with(Json::parse(change)).text(), ""), Error)
        << change;
  }
}

TEST(Message, CanBeReadByAnotherRelease) {
  const auto sample =
      MessageReader::read<Sample>(Json::parse(R"({"large":1,"new":2})"), Absent::keep_default);
  EXPECT_EQ(sample.large, 1U);
  EXPECT_EQ(sample.small, 5);
}

}  // namespace
}  // namespace mrc::test
