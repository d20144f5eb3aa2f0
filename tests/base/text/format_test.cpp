#include <cmath>

#include "base/text/csv_reader.hpp"
#include "base/text/csv_writer.hpp"
#include "base/text/json.hpp"
#include "base/text/scratch.hpp"
#include "base/text/table.hpp"
#include "base/text/whole_file.hpp"
#include "base/text/words.hpp"

namespace mrc::test {
namespace {

using Names = std::set<std::string>;

template <class Fill>
std::string csv_row(Fill fill) {
  std::string text;
  CsvWriter csv{[&text](std::string_view rows) { text += rows; }};
  fill(csv).end_row();
  csv.flush();
  return text;
}

TEST(CsvWriter, KeepsTextFromBecomingAFormulaOrAnotherCell) {
  for (const auto& [text, cell] : {std::pair{"plain name", "plain name"},
                                   {"a,b", R"("a,b")"},
                                   {"a;=1", R"("a;=1")"},
                                   {R"(say "x")", R"("say ""x""")"},
                                   {"two\nlines", "\"two\nlines\""},
                                   {"=1+1", R"("'=1+1")"},
                                   {" \t@x", "\"' \t@x\""},
                                   {"-2", R"("'-2")"},
                                   {"+2", R"("'+2")"}}) {
    const char* given = text;
    EXPECT_EQ(csv_row([&](CsvWriter & csv) -> auto& { return csv.text(given); }), std::string(cell) + '\n');
  }
}

TEST(CsvWriter, RoundsNumbersAndWritesThemPlainly) {
  EXPECT_EQ(csv_row([](CsvWriter & csv) -> auto& {
              csv.count(UINT64_MAX).count(7, "nic").number(1e-6).number(2.0 / 3, 3).number(-0.05).number(NAN);
              return csv.number(3.6e9).number(1e18).number(-1e-9).number(0.9999996);
            }),
            "18446744073709551615,nic7,0.000001,0.667,-0.05,,3600000000,1e+18,0,1\n");
}

TEST(CsvReader, ReadsWhatSpreadsheetsSave) {
  const Scratch scratch;
  for (const char* content :
       {"name,size\n\"a \"\"b\"\",\nc\",1500.5\n,2\n",
        "\xef\xbb\xbf\"name\",\"size\"\r\n\"a \"\"b\"\",\r\nc\",\"1.5005E+03\"\r\n\r\n\"\",2\r\n,\r\n",
        "name\tsize\n\"a \"\"b\"\",\nc\"\t1500.5\n\t2\n", "name,size\r\"a \"\"b\"\",\rc\",1500.5\r,2\r",
        " Name , SIZE\n \"a \"\"b\"\",\nc\" , 1500.5 \n  \n , 2\n",
        "sep=;\r\nname;size\r\n\"a \"\"b\"\",\nc\";1500.5\r\n;2",
        "name;size\n\"a \"\"b\"\",\nc\";1500,5\n;2"}) {
    CsvReader csv{scratch.write("t.csv", content)};
    ASSERT_TRUE(csv.next_row());
    EXPECT_EQ(csv.text(csv.column("name")), "a \"b\",\nc");
    EXPECT_EQ(csv.number(csv.column("size")), 1500.5);
    ASSERT_TRUE(csv.next_row());
    EXPECT_EQ(csv.text(0), "");
    EXPECT_EQ(csv.number(1), 2);
    EXPECT_FALSE(csv.next_row());
  }
}

TEST(CsvReader, NamesTheLineOfDamage) {
  const Scratch scratch;
  const auto reading = [&](const std::string& content) {
    return [path = scratch.write("t.csv", content)] {
      CsvReader csv{path};
      for (const size_t column = csv.column("b"); csv.next_row();) csv.number(column);
    };
  };
  EXPECT_TRUE(refuses(reading(""), "t.csv:1: it is empty"));
  EXPECT_TRUE(refuses(reading("a,c\n"), "t.csv:1: there is no column 'b'"));
  EXPECT_TRUE(refuses(reading("a,b\n1,2\n3\n"), "t.csv:3: the header has 2 cells and this row 1"));
  EXPECT_TRUE(refuses(reading("a,b\n1,2x\n"), "t.csv:2: b is '2x', which is not a number"));
  EXPECT_TRUE(refuses(reading("a;b\n1;4.234\n1;0,5\n"), "t.csv:3: b is '0,5', and the numbers have both"));
  EXPECT_TRUE(refuses(reading("\xff\xfe" + std::string{'b', 0}), "t.csv: is not plain text"));
  EXPECT_TRUE(refuses(reading("a,b\n1,nan\n"), "not a number"));
  EXPECT_TRUE(refuses(reading("a,b\n\"1,2\n3,4\n"), "a quote is never closed"));
  EXPECT_TRUE(refuses(reading("a,b\n" + std::string(2 << 20, '1')), "too long"));
}

TEST(WholeFile, AppearsOnlyOnCommitAndLeavesNothingOtherwise) {
  const Scratch scratch;
  const auto path = scratch.write("file", "old");
  WholeFile{path}.write("abandoned");
  EXPECT_EQ(scratch.names(), Names{"file"});

  WholeFile file{path};
  file.write("new");
  EXPECT_EQ(scratch.read("file"), "old");
  file.commit();
  EXPECT_EQ(scratch.read("file"), "new");
  EXPECT_EQ(scratch.names(), Names{"file"});
}

TEST(WholeFile, FollowsALinkAndRefusesWhatItCannotWrite) {
  const Scratch scratch;
  std::filesystem::create_symlink(scratch.write("target", "old"), scratch / "link");
  WholeFile file{scratch / "link"};
  file.write("new");
  file.commit();
  EXPECT_EQ(scratch.read("target"), "new");
  EXPECT_TRUE(refuses([&] { WholeFile{scratch / "absent/file"}; }, "No such file"));
  EXPECT_TRUE(refuses([&] { WholeFile{scratch / "."}; }, "Is a directory"));
}

TEST(Json, ReadsOnlyWhatHasTheTypeAskedFor) {
  const Json json = Json::parse(R"({"a": [1.5, "x"], "b": true})");
  EXPECT_EQ(json["a"].items().at(0).as_number(), 1.5);
  EXPECT_EQ(json["a"].items().at(1).as_number(), std::nullopt);
  EXPECT_TRUE(json["b"]["c"].is_null());
  EXPECT_TRUE(refuses([] { Json::parse("{\n\"a\": nope"); }, "line 2"));
  EXPECT_TRUE(refuses([] { Json::parse(std::string(100'000, '[')); }, "nested too deeply"));
  EXPECT_TRUE(refuses([] { Json::parse(std::string(1 << 24, ',')); }, "the limit of 16,000,000 values"));
}

TEST(Json, KeepsOrderAndPartsOutliveTheirWhole) {
  const std::string text = R"({"z":[[],{},-1,18446744073709551615,{"z":null,"a":[0.5]}],"a":{"b":"c"}})";
  EXPECT_EQ(Json::parse(text).text(), text);
  const Json part = Json::parse(text).members().at(0).second.items().at(4)["a"];
  EXPECT_EQ(Json::object({{"part", part}}).text(), R"({"part":[0.5]})");
  EXPECT_TRUE(refuses([] { Json::parse(R"({"a": 1, "b": 2, "a": 3})"); }, "the key 'a' twice"));
  EXPECT_TRUE(refuses([] { Json::parse("1 2"); }, "expected end of input"));
}

TEST(Words, SuitTheirSize) {
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(counted(1'048'576, "NIC"), "1,048,576 NICs");
  EXPECT_EQ(format_percent(1e-7), "<0.001%");
  EXPECT_EQ(format_long_time(42.4), "42 s");
  EXPECT_EQ(format_long_time(600), "10 min");
  EXPECT_EQ(format_long_time(86'400), "24 h");
  EXPECT_EQ(format_long_time(864'000), "10 days");
}

TEST(Words, NamesCannotDriveATerminalOrBreakATable) {
  EXPECT_EQ(printable_name("a\x1b[2J\n\xc2\x9bé"), "a [2J  é");
  EXPECT_EQ(printable_name(std::string(59, 'a') + "éz"), std::string(59, 'a') + "é...");
  EXPECT_EQ(format_table({{"é", "1"}, {"ab", "22"}}, 1), "é    1\nab  22\n");
}

}  // namespace
}  // namespace mrc::test
