// The responder's record of arrivals, against a plain model and against another implementation's SACKs.

#include "protocol/engine/arrivals.hpp"

#include <cstdlib>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "pair.hpp"

namespace mrc::engine {
namespace {

// Everything that Arrivals packs into words, in sets.
struct Model {
  bool has(Seq seq) const { return seq < expected || held.contains(seq); }
  Seq highest() const { return held.empty() ? expected - 1 : held.rbegin()->first; }

  std::map<Seq, Arrivals::Run> held;
  std::set<Seq> unreported;
  Seq expected = 0;
};

void arrive(Arrivals& arrivals, Model& model, Seq seq, Arrivals::Run flags) {
  if (seq != model.expected) {
    arrivals.hold(seq, flags.ends_message, flags.asked);
    model.held[seq] = flags;
    model.unreported.insert(seq);
    return;
  }
  arrivals.accept_next();
  ++model.expected;
  while (arrivals.has(arrivals.expected())) {
    const Arrivals::Run run = arrivals.take_run(64);
    Arrivals::Run wanted;
    for (; model.expected < arrivals.expected(); ++model.expected) {
      ASSERT_FALSE(wanted.ends_message) << "a run goes past the end of a message";
      const Arrivals::Run packet = model.held.at(model.expected);
      wanted = {packet.ends_message, wanted.asked || packet.asked};
      model.held.erase(model.expected);
      model.unreported.erase(model.expected);
    }
    ASSERT_EQ(std::pair(run.ends_message, run.asked), std::pair(wanted.ends_message, wanted.asked));
  }
}

void check_report(Arrivals& arrivals, Model& model, bool review, Seq window) {
  const Arrivals::Report report = arrivals.report(review, window);
  const Seq cumulative = model.expected - 1;
  ASSERT_GE(report.base, cumulative);
  ASSERT_LE(report.base, cumulative + window - 64);
  // No offset reaches the window's last PSN.
  if (!model.unreported.empty() && *model.unreported.begin() != cumulative + window) {
    ASSERT_LE(report.base, *model.unreported.begin());
    ASSERT_GT(report.base + 64, *model.unreported.begin());
  }
  for (int bit = 0; bit < 64; ++bit) {
    ASSERT_EQ((report.bitmap >> bit & 1) != 0, model.has(report.base + bit));
    model.unreported.erase(report.base + bit);
  }
}

// Covers R7.5-1, R7.5-3, R7.5-5, R7.5-6, R7.5.2.2-1, R7.5.2.2-3.
TEST(Arrivals, AgreeWithAPlainModel) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const uint32_t window = 128 * (1 + random.below(4));
    const uint32_t spread = random.chance(0.5) ? window : 1 + random.below(window);
    const double flagged = random.fraction() * random.fraction();
    const double in_order = random.fraction() * random.fraction();
    Arrivals arrivals;
    Model model;
    for (int step = 0; step < 1500 && !HasFatalFailure(); ++step) {
      const Seq seq = model.expected + (random.chance(in_order) ? 0 : random.below(spread));
      ASSERT_EQ(arrivals.has(seq), model.has(seq));
      if (!model.has(seq)) arrive(arrivals, model, seq, {random.chance(flagged), random.chance(flagged)});
      ASSERT_FALSE(model.has(model.expected));
      ASSERT_EQ(std::tuple(arrivals.expected(), arrivals.highest(), arrivals.out_of_order()),
                std::tuple(model.expected, model.highest(), model.held.size()));
      if (random.chance(0.1)) {
        arrivals.mark_reported(seq);
        model.unreported.erase(seq);
      }
      if (random.chance(0.1)) check_report(arrivals, model, random.chance(0.3), window);
    }
  }
}

TEST(Arrivals, HoldNoMemoryWhilePacketsComeInOrder) {
  Arrivals arrivals;
  for (int count = 0; count < 1000; ++count) arrivals.accept_next();
  EXPECT_EQ(arrivals.heap_bytes(), 0);
}

// Covers R7.5-6, R7.5.2.2-1, R7.5.2.2-2, R7.5.2.2-3.
TEST(Arrivals, GiveTheSacksOfTheReferenceSequences) {
  const char* reference = std::getenv("MRC_REFERENCE");
  std::ifstream file(std::string{reference != nullptr ? reference : ""} + "/vectors/sack.json");
  if (reference == nullptr || !file)
    GTEST_SKIP() << "MRC_REFERENCE does not name a folder with vectors/sack.json";
  const nlohmann::json sequences = nlohmann::json::parse(file).at("sack_generation");
  ASSERT_FALSE(sequences.empty());

  for (const nlohmann::json& sequence : sequences) {
    const auto first = sequence.at("initial_psn").get<uint32_t>();
    Pair net({.first_psn = wire::Psn{first}});
    for (const nlohmann::json& step : sequence.at("steps")) {
      SCOPED_TRACE(step.dump());
      const bool wanted = step.at("sack");
      Packets sacks =
          all<wire::Sack>(net.replies_to(asking(net.forge_write(step.at("psn").get<Seq>() - first), wanted)));
      ASSERT_EQ(sacks.size(), wanted);
      if (!wanted) continue;
      const wire::Sack& sack = sacks[0].sack();
      const std::map<std::string, int64_t> fields{{"cack_psn", value(sack.cumulative)},
                                                  {"ack_psn_offset", sack.trigger_offset},
                                                  {"sack_offset", sack.bitmap_offset},
                                                  {"sack_bitmap", sack.bitmap},
                                                  {"ooo_count", sack.out_of_order}};
      for (const auto& [name, ours] : fields) EXPECT_EQ(ours, step.value(name, ours)) << name;
    }
  }
}

}  // namespace
}  // namespace mrc::engine
