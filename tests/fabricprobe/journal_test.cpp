#include "fabricprobe/journal/journal.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/render/tables.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/scratch_dir.hpp"

namespace fabricprobe {
namespace {

using testing::HasSubstr;
using Mode = Journal::Mode;

const std::string opening = to_line(to_record(opening_of("test", true)));

TEST(Journal, NeverOverwrites) {
  ScratchDir dir;
  Journal(dir / "new/deep", Mode::fresh).append(opening_of("test", true));
  EXPECT_THAT(message_of([&] { Journal(dir / "new/deep", Mode::fresh); }), HasSubstr("--resume"));
  dir.write("other/notes", "mine");
  EXPECT_THAT(message_of([&] { Journal(dir / "other", Mode::resume); }), HasSubstr("not empty"));
  EXPECT_THAT(message_of([&] { Journal(dir / "other/notes", Mode::fresh); }), HasSubstr("is a file"));
  EXPECT_EQ(records_of(read_journals({dir / "new/deep"})).size(), 1);
}

TEST(Journal, HasOneWriter) {
  ScratchDir dir;
  const Journal first(dir.path(), Mode::fresh);
  EXPECT_THAT(message_of([&] { Journal(dir.path(), Mode::resume); }), HasSubstr("another run"));
}

TEST(Journal, ALastLineCutAnywhereLosesOnlyItself) {
  const std::string last = to_line(to_record(Point{.collective = "alltoall", .nodes = 2}));
  for (std::size_t length = 0; length <= last.size(); length += length + 8 < last.size() ? 7 : 1) {
    ScratchDir dir;
    dir.write("journal.jsonl", opening + last.substr(0, length));
    const std::size_t whole = length + 1 >= last.size() ? 2 : 1;
    EXPECT_EQ(records_of(read_journals({dir.path()})).size(), whole);
    Journal(dir.path(), Mode::resume).append(End{});
    EXPECT_EQ(records_of(read_journals({dir.path()})).size(), whole + 1);
  }
}

TEST(Journal, DamageAndNewerFormatsAreRefusedUntouched) {
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{opening + "{\"kind\": \n" + opening, ":2: this is not a record"},
                                          {opening + R"({"kind": "point", "nodes": "two"})", "damaged"},
                                          {R"({"kind": "run", "format": 2})"
                                           "\n{\"kin",
                                           "newer release"}}) {
    ScratchDir dir;
    const std::string path = dir.write("journal.jsonl", text);
    EXPECT_THAT(message_of([&] { Journal(dir.path(), Mode::resume); }), HasSubstr(cause));
    EXPECT_EQ(read_file(path), text);
  }
}

TEST(GnuplotTables, OneForEachSeriesAndUsersTextStaysInItsComment) {
  ScratchDir dir;
  std::vector<Json> journal{json_of(opening_of("sweep 'a\n1 2 3'", true))};
  for (const char* algo : {"ring", "../mpi"}) {
    for (const int nodes : {8, 2}) {
      journal.push_back(json_of(Point{.collective = "allreduce",
                                      .algo = algo,
                                      .order = "given",
                                      .nodes = nodes,
                                      .ranks = nodes,
                                      .node_gbs = 1.5}));
    }
  }
  EXPECT_THAT(write_tables(runs_of(journal), dir.path()),
              testing::ElementsAre(dir / "allreduce-___mpi-given.dat", dir / "allreduce-ring-given.dat"));
  const std::string table = read_file(dir / "allreduce-ring-given.dat");
  EXPECT_THAT(table, HasSubstr("# series: given, ring\n"));
  std::vector<std::string> rows;
  for (const std::string_view line : split(table, "\n")) {
    if (!line.starts_with('#'))
      rows.push_back(fmt::format("{} {} {}", split(line)[0], split(line)[9], split(line)[11]));
  }
  EXPECT_THAT(rows, testing::ElementsAre("2 1.5 NaN", "8 1.5 NaN"));
}

}  // namespace
}  // namespace fabricprobe
