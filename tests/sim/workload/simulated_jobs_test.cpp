// Jobs on the simulated fabric, from the scenario to the JSON.

#include "sim/results/json.hpp"
#include "sim/results/summary.hpp"
#include "sim/simulator/simulate.hpp"
#include "sim/workload/job_runs.hpp"

namespace mrc::workload::test {
namespace {

struct Simulated {
  Simulated(const std::string& keys, const std::string& top = "", unsigned threads = 1)
      : scenario(job_scenario(keys, "fabric.nics_per_leaf = 4\n" + top, 8)),
        results(sim::simulate(scenario, {.threads = threads})) {
    results.run = {};
  }

  Json json() const { return results::to_json(scenario, results)["traffic"].items().at(0); }
  const results::Training& training() const { return results.traffic[0].training.value(); }

  scenario::Scenario scenario;
  results::Results results;
};

constexpr const char* kRingJob = "pattern = 'training', size = '4MiB', compute = '50us', steps = 3";

TEST(SimulatedJobs, BusBandwidthNearsTheNicsPayloadRate) {
  // 800 Gb/s less headers is about 770, and each of these spends a few microseconds on trips.
  for (const char* keys : {"pattern = 'all-reduce', size = '8MiB'", "pattern = 'all-gather', size = '16MiB'",
                           "pattern = 'send-receive', size = '16MiB'"}) {
    const Json job = Simulated{keys}.json()["collective"];
    EXPECT_GT(job["busbw_gbps"].as_number(), 720) << keys;
    EXPECT_LT(job["busbw_gbps"].as_number(), 772) << keys;
  }
}

TEST(SimulatedJobs, FlowsAreConnections) {
  const Json traffic = Simulated{"pattern = 'all-to-all', size = 10000, iterations = 2"}.json();
  EXPECT_EQ(traffic["flows"].as_number(), 56);
  EXPECT_EQ(traffic["flows_done"].as_number(), 56);
  EXPECT_EQ(traffic["bytes"].as_number(), 56 * 10000 * 2);
  const Json job = traffic["collective"];
  EXPECT_NEAR(job["busbw_gbps"].as_number().value() * job["time_us"]["mean"].as_number().value(), 7 * 80,
              0.1);
}

TEST(SimulatedJobs, EmptyWritesStillSynchronise) {
  for (const char* top : {"", "transport.qps = 4"})
    EXPECT_TRUE(Simulated("pattern = 'all-reduce', size = 3, iterations = 2", top).results.complete);
}

TEST(SimulatedJobs, ThreadsChangeNothing) {
  const std::string keys =
      "pattern = 'training', expert_parallel = 2, pipeline_parallel = 2, size = '200KB', steps = 2, "
      "compute = '20us', activation_size = '50KB', placement = 'scattered'}, "
      "{pattern = 'all-reduce', ranks = 7, algorithm = 'halving-doubling', size = '300KB', iterations = 2";
  const std::string fault = "fault = [{where = 'all', kind = 'loss', loss = '0.1%'}]";
  const Simulated one{keys, fault, 1};
  const Simulated three{keys, fault, 3};
  EXPECT_TRUE(one.results.complete);
  EXPECT_EQ(to_json(one.scenario, one.results).text(), to_json(three.scenario, three.results).text());
}

TEST(SimulatedJobs, AnEndlessJobThatIsStuckAtTheEndDoesNotLookFast) {
  const std::string healthy = "duration = '1ms'\n";
  const std::string stuck = healthy + "fault = [{where = 'nic3', kind = 'down', at = '250us'}]";
  const char* training = "pattern = 'training', size = '64KiB', compute = '50us'";
  const char* ring = "pattern = 'all-reduce', size = '64KiB', iterations = 'endless'";
  const auto number = [](const Json& value) { return value.as_number().value(); };

  const Json fast = Simulated{training, healthy}.json()["training"];
  const Simulated run{training, stuck};
  const Json slow = run.json()["training"];
  EXPECT_EQ(number(fast["stalled_us"]), 0);
  EXPECT_GT(number(slow["stalled_us"]), 700);
  EXPECT_NEAR(number(slow["step_us"]["mean"]), 1000 / (number(slow["steps_done"]) + 1), 0.1);
  EXPECT_LT(number(slow["cost"]["steps_per_day"]), 0.3 * number(fast["cost"]["steps_per_day"]));
  EXPECT_GT(number(slow["cost"]["slow_per_day"]), 0.6 * number(slow["cost"]["day"]));
  EXPECT_NE(results::to_json(run.scenario, run.results).text().find("had been stuck"), std::string::npos);

  EXPECT_LT(number(Simulated{ring, stuck}.json()["collective"]["busbw_gbps"]),
            0.3 * number(Simulated{ring, healthy}.json()["collective"]["busbw_gbps"]));
}

TEST(SimulatedJobs, AJobThatDiesMakesFewStepsADay) {
  const Simulated run{kRingJob,
                      "transport.timeout = '5ms'\nfault = [{where = 'nic3', kind = 'down', at = '200us'}]"};
  ASSERT_TRUE(run.training().death);
  EXPECT_EQ(run.training().steps.size(), 1U);
  EXPECT_LT(run.training().cost.steps_per_day, 24 * 3600 / 5e-3);
}

TEST(SimulatedJobs, AHealthyJobHasNoStraggler) {
  const Simulated run{kRingJob};
  EXPECT_EQ(run.training().steps.size(), 3U);
  for (const results::Training::Step& step : run.training().steps) EXPECT_FALSE(step.straggler);
}

TEST(SimulatedJobs, ARingNamesTheNicWithAPortDown) {
  for (const std::string nic : {"nic3", "nic5"}) {
    const Simulated run{kRingJob, "fault = [{where = '" + nic + ".p2', kind = 'down'}]"};
    const std::vector<Json> stragglers = run.json()["training"]["stragglers"].items();
    ASSERT_EQ(stragglers.size(), 1U);
    EXPECT_EQ(stragglers[0]["where"].as_string(), nic);
    EXPECT_EQ(stragglers[0]["phase"].as_string(), "gradient");
    EXPECT_EQ(stragglers[0]["steps"].as_number(), 3);
  }
}

TEST(SimulatedJobs, ARingNamesTheSlowRankAndNotThoseItDelays) {
  const Simulated run{std::string{kRingJob} + ", slow_rank = 6, slowdown = 1.3"};
  EXPECT_NE(summary(run.scenario, run.results).find("nic6 lost 45"), std::string::npos);
  for (const results::Training::Step& step : run.training().steps)
    EXPECT_EQ(step.straggler.value().phase, results::Phase::compute);
}

TEST(SimulatedJobs, AGlitchSlowsOneStep) {
  for (const char* keys : {kRingJob,
                           "pattern = 'training', expert_parallel = 8, expert_size = '256KiB', "
                           "compute = '10us', steps = 3"}) {
    const Simulated run{keys, "fault = [{where = 'nic2', kind = 'silent', at = '210us', until = '410us'}]"};
    const std::vector<results::Training::Step>& steps = run.training().steps;
    EXPECT_TRUE(!steps.at(0).slow && steps.at(1).slow) << keys;
    EXPECT_EQ(steps[1].straggler.value().nic, 2U) << keys;
    EXPECT_NEAR(to_microseconds(steps[1].straggler.value().delay), 200, 80) << keys;
    EXPECT_GT(run.training().cost.slow_per_day, 0.2 * run.training().cost.day);
    EXPECT_FALSE(run.training().death);
  }
}

TEST(SimulatedJobs, ADeadNicKillsTheJob) {
  const Simulated run{kRingJob,
                      "transport.timeout = '1ms'\nfault = [{where = 'nic2', kind = 'down', at = '210us'}]"};
  EXPECT_FALSE(run.results.complete);
  EXPECT_EQ(run.training().steps.size(), 1U);
  EXPECT_NEAR(to_microseconds(run.training().death.value().time), 1210, 300);
  EXPECT_NE(run.training().death.value().cause.find("nic2"), std::string::npos);
  EXPECT_EQ(run.json()["training"]["died"].as_boolean(), true);
}

TEST(SimulatedJobs, EndlessTrainingIsEstimatedByItsTraffic) {
  const Simulated run{"pattern = 'training', compute = '1s', size = '1MiB'", "duration = '3.5s'"};
  EXPECT_TRUE(run.results.complete);
  EXPECT_EQ(run.training().steps.size(), 3U);
  EXPECT_NEAR(sim::estimate(run.scenario, {}).packets / static_cast<double>(run.results.packets.data), 1,
              0.3);
}

TEST(SimulatedJobs, TheExamplesLoad) {
  for (const std::string name : {"all-reduce", "all-to-all", "training"}) {
    const scenario::Scenario scenario = scenario::load({MRC_SCENARIOS "/sim-" + name + ".toml"}).scenario;
    EXPECT_TRUE(scenario.warnings.empty());
    EXPECT_LT(sim::estimate(scenario, {}).cpu_seconds, 5);
  }
}

}  // namespace
}  // namespace mrc::workload::test
