#include <gtest/gtest.h>

#include "tools/common/plane_report.hpp"

namespace mrc::tools {
namespace {

// Of two planes, the first `gso` have GSO and the first `gro` have GRO.
std::string table_with(size_t gso, size_t gro) {
  DeviceStatistics device;
  device.planes.resize(2);
  for (size_t plane = 0; plane < device.planes.size(); ++plane) {
    device.planes[plane].send_offload = plane < gso;
    device.planes[plane].receive_offload = plane < gro;
  }
  return plane_table(device, {});
}

TEST(PlaneTable, SaysHowManyPlanesHaveEachOffload) {
  EXPECT_NE(table_with(2, 2).find(", GSO and GRO, round"), std::string::npos);
  EXPECT_NE(table_with(2, 1).find(", GSO, GRO on 1 of 2 planes, round"), std::string::npos);
  EXPECT_NE(table_with(1, 0).find("0, GSO on 1 of 2 planes, round"), std::string::npos);
  EXPECT_NE(table_with(0, 2).find("0, GRO, round"), std::string::npos);
  EXPECT_NE(table_with(0, 0).find(", no offload, round"), std::string::npos);
}

}  // namespace
}  // namespace mrc::tools
