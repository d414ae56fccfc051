#include "fabricprobe/results/tables.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/results/series.hpp"
#include "fabricprobe/system/process.hpp"
#include "fabricprobe/text/source.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

namespace fs = std::filesystem;

// scripts/plot finds the columns by these positions.
constexpr const char* column_key = R"(#
#  1 nodes
#  2 ranks
#  3 size           bytes of one rank's buffer, as asked for
#  4 bytes          the same, rounded to whole elements
#  5 time_us        median time of the slowest rank, in microseconds
#  6 time_min_us
#  7 time_max_us
#  8 algbw          GB/s (decimal), as in nccl-tests
#  9 busbw          GB/s, as in nccl-tests
# 10 node_gbs       GB/s out of one node
# 11 predicted_us
# 12 predicted_gbs  predicted node_gbs
# 13 lockstep_gbs   the same under lockstep pacing
# 14 bound_gbs      the most that this set of hosts allows, in any order
# 15 wrong          elements
# 16 busiest_link
#
# NaN is a figure that was not measured, or could not be predicted.
# nodes ranks size bytes time_us time_min_us time_max_us algbw busbw node_gbs predicted_us predicted_gbs lockstep_gbs bound_gbs wrong busiest_link
)";

template <typename T>
std::string cell(const std::optional<T>& value) {
  return value ? fmt::format("{:.6g}", static_cast<double>(*value)) : "NaN";
}

/// One field of a table. gnuplot runs nothing that it reads there, but it has no way to quote a quote, takes
/// a backslash for an escape, and writes `]]>` into an SVG, where XML forbids it.
std::string field(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : printable(text)) {
    if (c == '\\') quoted += c;
    if (c == '>' && quoted.ends_with("]]")) quoted += ' ';
    quoted += c == '"' ? '\'' : c;
  }
  return quoted + '"';
}

std::string row(const Point& p) {
  return fmt::format(
      "{:5} {:6} {:11} {:11} {:>11} {:>11} {:>11} {:>11} {:>11} {:>11} {:>11} {:>11} {:>11} {:>11} {:>3} "
      "{}\n",
      p.nodes, p.ranks, p.size, p.bytes, cell(p.time_us), cell(p.time_min_us), cell(p.time_max_us),
      cell(p.algbw), cell(p.busbw), cell(p.node_gbs), cell(p.predicted_us), cell(p.predicted_gbs),
      cell(p.lockstep_gbs), cell(p.bound_gbs), cell(p.wrong), field(p.busiest_link.value_or("-")));
}

/// How the runs were made, as comment lines.
std::string provenance(const std::vector<Record>& journal) {
  std::string text;
  std::set<std::string> said;
  for (const Record& record : journal) {
    const auto add = [&](const char* label, const char* key) {
      const std::string value = text_at(record, key);
      const std::string line = fmt::format("# {}: {}\n", label, printable(value));
      if (!value.empty() && said.insert(line).second) text += line;
    };
    if (is_kind(record, "run")) {
      for (const char* key : {"command", "started", "version", "topology", "routing"}) add(key, key);
    } else if (is_kind(record, "hardware")) {
      add("data", "description");
    } else if (is_kind(record, "rates")) {
      add("rates", "description");
      add("line rate in GB/s", "line_gbs");
    }
  }
  return text;
}

/// With the names as headers, for gnuplot's `matrix`. Only some are kept where there are too many to read.
std::string matrix_table(const Record& matrix) {
  constexpr std::size_t most_names = 64;
  const Record& hosts = matrix.at("hosts");
  const auto header = [&](std::size_t i) {
    return field(i % (1 + ((hosts.size() - 1) / most_names)) == 0 ? hosts[i].get<std::string>() : "");
  };
  std::string text = "# Percent of the usual rate. Rows send, and columns receive.\nto";
  for (std::size_t i = 0; i < hosts.size(); ++i) text += " " + header(i);
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    text += "\n" + header(i);
    for (const Record& rate : matrix.at("gbs").at(i)) {
      text += rate.is_null()
                  ? " NaN"
                  : fmt::format(" {:.1f}", 100 * rate.get<double>() / matrix.at("usual_gbs").get<double>());
    }
  }
  return text + "\n";
}

}  // namespace

std::vector<fs::path> write_tables(const std::vector<Record>& journal, const fs::path& folder) {
  const std::vector<Point> points = series_points(journal);
  const SeriesNames names(points);
  const std::string made = provenance(journal);
  std::map<std::string, std::string> tables;
  for (const Point& point : points) {
    std::string& table = tables[names.file(point)];
    if (table.empty()) {
      table = fmt::format(
          "# fabricprobe table\n# collective: {}\n# series: {}\n# algorithm: {}\n# pacing: {}\n{}{}",
          printable(point.collective), printable(names.title(point)), printable(point.algo),
          printable(point.pacing), made, column_key);
    }
    table += row(point);
  }
  for (const Record& record : journal) {
    if (is_kind(record, "matrix")) tables["matrix.dat"] = matrix_table(record);
  }
  std::vector<fs::path> files;
  for (const auto& [name, table] : tables) write_file(files.emplace_back(folder / name), table);
  return files;
}

void draw_plots(const fs::path& folder, const Notify& notify) {
  const std::string where = shell_quote(folder.string());
  if (!run_process({"gnuplot", "--version"})) {
    return notify(
        fmt::format("tables are in {0}; to draw them, install gnuplot and run: fabricprobe-plot {0}", where));
  }
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path() / "fabricprobe-plot";
  const auto drawn = run_process({program, folder});
  if (drawn && drawn->succeeded) return notify(fmt::format("the journal, tables and plots are in {}", where));
  notify(fmt::format("tables are in {}, but {} failed: {}", where, program.string(),
                     drawn ? trim(drawn->output) : "it is missing"));
}

}  // namespace fabricprobe
