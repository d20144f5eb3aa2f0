#include "device/links/common/placer.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace mrc::device {
namespace {

TEST(CopyInOrder, CopiesExactlyItsBytesAtEveryAlignmentAndSize) {
  std::array<uint8_t, 240> from{};
  std::iota(from.begin(), from.end(), 1);
  for (size_t start = 0; start < 32; ++start) {
    for (size_t size = 0; size < from.size(); ++size) {
      std::array<uint8_t, 288> to{};
      std::array<uint8_t, 288> expected{};
      copy_in_order(&to[start], &from[1], size);
      std::copy_n(&from[1], size, &expected[start]);
      ASSERT_EQ(to, expected) << start << " " << size;
    }
  }
}

class Staged : public testing::Test {
 protected:
  static constexpr uint32_t kQps = 1000;
  static constexpr uint32_t kFirstQpn = 10;

  Staged() {
    nic.regions().add({.size = memory.size(), .destination = reinterpret_cast<uintptr_t>(memory.data())});
    for (uint32_t qpn = kFirstQpn; qpn < kFirstQpn + kQps; ++qpn)
      nic.create_qp({}, {.qpn = qpn, .peer_qpn = qpn, .rc = {.enabled = true}});
  }

  // A write of one byte, whose value and address are its PSN.
  void receive(uint32_t qp, uint8_t psn) {
    const wire::Packet packet{
        {.opcode = wire::Opcode::write_only, .dqp = kFirstQpn + qp, .psn = wire::Psn{psn}},
        wire::Write{.address = psn, .message_size = 1, .payload_size = 1}};
    placer.place(nic, nic.on_packet({}, {packet}), &psn);
  }

  std::array<uint8_t, 8> memory{};
  engine::Nic nic{{}};
  Placer placer;
};

TEST_F(Staged, QpsThatReorderOneAfterAnotherShareTheirMemory) {
  for (uint32_t qp = 0; qp < kQps; ++qp) {
    memory = {};
    for (uint8_t psn = 7; psn > 0; --psn) receive(qp, psn);
    ASSERT_EQ(memory, (std::array<uint8_t, 8>{}));
    receive(qp, 0);
    ASSERT_EQ(memory, (std::array<uint8_t, 8>{0, 1, 2, 3, 4, 5, 6, 7}));
  }
  EXPECT_EQ(placer.heap_bytes(), 256 << 10);
}

TEST_F(Staged, APeakIsGivenBack) {
  for (uint8_t psn = 7; psn > 0; --psn) {
    for (uint32_t qp = 0; qp < kQps; ++qp) receive(qp, psn);
  }
  EXPECT_GE(placer.heap_bytes(), size_t{7} * kQps * engine::kMaxMtu);
  for (uint32_t qp = 0; qp < kQps; ++qp) receive(qp, 0);
  EXPECT_EQ(placer.heap_bytes(), 16 << 20);
}

}  // namespace
}  // namespace mrc::device
