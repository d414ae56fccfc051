// Scripts rely on the flags and JSON keys of a release, so later ones may add to them but not drop any. Never
// rewrite tests/data/release-1.0.
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <utility>

#include "support/shell.hpp"

namespace {

using Words = std::vector<std::string>;

/// The lines of a table, without its comments.
Words lines_of(const std::string& table) {
  std::istringstream text(read_file(FABRICPROBE_SOURCE_DIR "/tests/data/release-1.0/" + table));
  Words lines;
  for (std::string line; std::getline(text, line);) {
    if (!line.starts_with('#')) lines.push_back(line);
  }
  EXPECT_FALSE(lines.empty()) << table;
  return lines;
}

Words words_of(const std::string& line) {
  std::istringstream text(line);
  return {std::istream_iterator<std::string>(text), {}};
}

/// Adds "PATH TYPE" and "PATH any" for the value and for everything in it.
void add_keys(const nlohmann::json& value, const std::string& path, std::set<std::string>& keys) {
  keys.insert({path + " " + value.type_name(), path + " any"});
  if (!value.is_structured()) return;
  for (const auto& item : value.items())
    add_keys(item.value(), path + (value.is_array() ? "[]" : "." + item.key()), keys);
}

/// Such as "point" or "finding/slow-host".
std::string label_of(const nlohmann::json& record) {
  const std::string variant = record.value("cause", record.value("topic", ""));
  return record.at("kind").get<std::string>() + (variant.empty() ? "" : "/" + variant);
}

/// Adds each name that follows the first word of a line, between `before` and `after`.
void add_each(const std::string& before, const Words& names, const std::string& after, Words& list) {
  for (std::size_t i = 1; i < names.size(); ++i)
    list.push_back(fmt::format("{}{}{}", before, names[i], after));
}

struct Paragraph {
  Words commands;
  Words keys;  ///< As `add_keys` writes them.
};

std::vector<Paragraph> paragraphs_of(const std::string& table) {
  std::vector<Paragraph> paragraphs;
  Words labels;
  bool after_keys = false;
  for (const std::string& line : lines_of(table)) {
    const Words words = words_of(line);
    if (words.empty()) {
      paragraphs.emplace_back();
    } else if (words[0] == "$") {
      paragraphs.back().commands.push_back(line.substr(2));
    } else if (line.starts_with(' ')) {
      for (const std::string& label : labels)
        add_each(label + ".", words, " " + words[0], paragraphs.back().keys);
      after_keys = true;
    } else {
      if (std::exchange(after_keys, false)) labels.clear();
      if (words.size() == 1) labels.push_back(words[0]);
      add_each(words[0] + "/", words, "", labels);
    }
  }
  return paragraphs;
}

class ReleaseOne : public ShellTest {
 protected:
  void expect_keys(const std::string& table) {
    const Outcome inputs = run(R"(bash "$DATA/release-1.0/inputs.sh")");
    ASSERT_EQ(inputs.status, 0) << inputs;
    for (auto [commands, missing] : paragraphs_of(table)) {
      std::set<std::string> printed;
      std::string transcript;
      for (const std::string& command : commands) {
        const Outcome outcome = run(command);
        transcript += fmt::format("$ {}\n{}", command, outcome.err);
        std::istringstream out(outcome.out);
        for (std::string line; std::getline(out, line);) {
          const auto record = nlohmann::json::parse(line);
          add_keys(record, label_of(record), printed);
        }
      }
      std::erase_if(missing, [&](const std::string& key) { return printed.contains(key); });
      EXPECT_THAT(missing, testing::IsEmpty()) << transcript;
    }
  }
};

TEST_F(ReleaseOne, EveryFlagIsAccepted) {
  // An unknown flag at the end keeps the command from running. It must be the only complaint.
  std::string command;
  Outcome refusal;
  for (const std::string& line : lines_of("flags.txt")) {
    if (line.starts_with("$ ")) {
      command = line.substr(2);
      refusal = run(command + " --frobnicate");
      EXPECT_THAT(refusal.err, testing::HasSubstr("--frobnicate")) << command;
      for (const char* flag : {" -h", " --help"}) EXPECT_EQ(run(command + flag).status, 0) << command << flag;
    } else if (!line.empty()) {
      EXPECT_EQ(run(command + line + " --frobnicate").err, refusal.err) << command << line;
    }
  }
  for (const std::string program : {"fabricprobe", "alltoall-sweep", "allreduce-sweep", "fabric-isolate"})
    EXPECT_THAT(run(program + " --version").out, testing::StartsWith(program + " "));
}

TEST_F(ReleaseOne, ThePlotScriptTakesAFolderAndATitle) {
  EXPECT_EQ(run("fabricprobe-plot -h && fabricprobe-plot --help").status, 0);
  if (run("command -v gnuplot").status != 0) GTEST_SKIP() << "gnuplot is not installed";
  const Outcome outcome =
      run(R"(PATH=$BUILD/bin fabricprobe predict --topology fattree: --nodes 4 --out out &&
    fabricprobe-plot out 'On Monday')");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(read_file(dir / "out/alltoall-nodes.svg"), testing::HasSubstr("On Monday"));
}

TEST_F(ReleaseOne, TheOfflineCommandsPrintEveryKey) {
  expect_keys("offline-keys.txt");
}

TEST_F(ReleaseOne, TheMpiToolsPrintEveryKey) {
  expect_keys("mpi-keys.txt");
}

}  // namespace
