#include <set>

#include "sim/workload/job_runs.hpp"

namespace mrc::workload::test {
namespace {

using Nics = std::vector<uint32_t>;

Nics nics_of(const scenario::Scenario& scenario, size_t index = 0) {
  return std::get<scenario::Collective>(scenario.traffic.at(index).work).nics;
}

TEST(JobReader, RanksArePackedOrScattered) {
  const std::string keys = "pattern = 'all-reduce', size = 1";
  EXPECT_EQ(nics_of(job_scenario(keys)).size(), 16U);
  EXPECT_EQ(nics_of(job_scenario(keys + ", ranks = 3")), (Nics{0, 1, 2}));
  EXPECT_EQ(nics_of(job_scenario(keys + ", ranks = 3, nics = [9, '4-7']")), (Nics{9, 4, 5}));
  const std::string scattered = keys + ", ranks = 8, placement = 'scattered'";
  const Nics nics = nics_of(job_scenario(scattered));
  EXPECT_EQ(std::set(nics.begin(), nics.end()).size(), 8U);
  EXPECT_GE(*std::max_element(nics.begin(), nics.end()), 8U);
  EXPECT_EQ(nics, nics_of(job_scenario(scattered)));
  EXPECT_NE(nics, nics_of(job_scenario(scattered, "seed = 2")));
}

TEST(JobReader, ALaterJobTakesFreeNicsFirst) {
  const scenario::Scenario scenario =
      job_scenario("pattern = 'training', data_parallel = 12}, {pattern = 'all-gather', size = 1, ranks = 6");
  EXPECT_EQ(nics_of(scenario, 1), (Nics{12, 13, 14, 15, 0, 1}));
}

TEST(JobReader, TrainingFillsADurationUnlessItHasSteps) {
  const auto steps = [](const std::string& keys, const char* top) {
    return std::get<scenario::Training>(job_scenario("pattern = 'training'" + keys, top).traffic[0].work)
        .steps;
  };
  EXPECT_EQ(steps("", ""), 10U);
  EXPECT_EQ(steps("", "duration = '1ms'"), std::nullopt);
  EXPECT_EQ(steps(", steps = 3", "duration = '1ms'"), 3U);
}

TEST(JobReader, WarnsOfAKeyWithoutEffect) {
  EXPECT_EQ(job_scenario("pattern = 'training', expert_size = 1").warnings,
            std::vector<std::string>{"traffic 0: 'expert_size' has no effect while expert_parallel is 1"});
}

TEST(JobReader, RefusesWithThePlaceAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"'all-reduce'", "repeats for ever; give it a size"},
      {"'all-reduce', size = 1, iterations = 'endless'", "give the scenario a duration"},
      {"'all-reduce', size = 1, iterations = '3'", "without quotes"},
      {"'all-reduce', size = 1, iterations = 0", "out of range"},
      {"'all-reduce', size = 1, ranks = 5001", "the fabric has 5000"},
      {"'all-reduce', size = 1, nics = 3", "at least 2 ranks"},
      {"'all-reduce', size = 1, groups = 3", "do not make 3 equal groups"},
      {"'all-reduce', size = 1, groups = 5000", "groups of 2 or more"},
      {"'all-reduce', size = 1, chunk = 0", "out of range"},
      {"'all-reduce', size = '2TiB'", "out of range"},
      {"'all-reduce', size = 1, algorithm = 'rign'", "did you mean 'ring'"},
      {"'all-reduce', size = 1, parallel = 2", "parallel"},
      {"'all-to-all', size = 1, algorithm = 'ring'", "algorithm"},
      {"'all-to-all', size = 1", "needs 24995000 QPs"},
      {"'training', expert_parallel = 5000", "lower expert_parallel"},
      {"'training', pipeline_parallel = 3", "not a multiple"},
      {"'training', ranks = 8, data_parallel = 4", "is 4; write that"},
      {"'training', data_parallel = 1048576, expert_parallel = 1048576, pipeline_parallel = 4096",
       "a NIC each"},
      {"'training', data_parallel = 1", "at least 2 ranks"},
      {"'training', ranks = 4, slow_rank = 4", "write 0 to 3"},
      {"'training', slowdown = 2", "say which rank"},
      {"'training', price_per_gpu_hour = -1", "out of range"},
  };
  for (const auto& [keys, expected] : cases) {
    try {
      job_scenario("pattern = " + keys, "", 5000);
      ADD_FAILURE() << keys;
    } catch (const BadInput& error) {
      const std::string message = error.what();
      EXPECT_TRUE(message.starts_with("scenario.toml:3") && message.find(expected) != std::string::npos)
          << keys << ": " << message;
    }
  }
}

}  // namespace
}  // namespace mrc::workload::test
