#include "fabricprobe/import/pair_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

using Cells = std::vector<std::string>;

/// Zero for a cell that says that there is none. Empty if it is no figure at all.
std::optional<double> figure_in(std::string cell) {
  constexpr std::array blank{"", "-", "--", "x", "nan", "na", "n/a", "null"};
  if (std::ranges::count(blank, lower_case(cell)) > 0) return 0;
  std::ranges::replace(cell, ',', '.');
  const std::optional<double> figure = to_number<double>(cell);
  return figure >= 0 && figure < 1e30 ? figure : std::nullopt;
}

bool are_figures(std::span<const std::string> cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) { return figure_in(cell).has_value(); });
}

/// Collects figures under the hosts' names.
class TableBuilder {
 public:
  explicit TableBuilder(PairValues values) : table_{values} {}

  std::size_t place_of(const std::string& host) {
    const auto [place, added] = places_.try_emplace(host, places_.size());
    if (!added) return place->second;
    if (places_.size() > PairTable::most_hosts)
      throw InputError("more than the limit of {} hosts", PairTable::most_hosts);
    table_.hosts.push_back(host);
    table_.cells.emplace_back();
    return place->second;
  }

  void set(std::size_t from, std::size_t to, const std::string& cell) {
    table_.cells[from].resize(std::max(table_.cells[from].size(), to + 1));
    if (const double figure = figure_in(cell).value_or(0); figure > 1e-30) table_.cells[from][to] = figure;
  }

  PairTable finish() && {
    for (auto& row : table_.cells) row.resize(table_.hosts.size());
    return std::move(table_);
  }

 private:
  PairTable table_;
  std::map<std::string, std::size_t> places_;
};

/// The rows of figures, each of which may start with a name, and the line above them.
struct Block {
  Cells heading;
  std::vector<Cells> rows;
};

Block find_block(const Source& source, const std::function<bool(const Cells&)>& is_row) {
  Block block;
  std::string stray;
  for_each_line(source, [&](std::string_view line, int number) {
    if (line.starts_with('#')) return;
    Cells cells = cells_of(line);
    if (cells.size() > PairTable::most_hosts + 2)
      throw InputError("more than the limit of {} hosts", PairTable::most_hosts);
    if (!is_row(cells)) {
      const auto is_text = [](const std::string& cell) { return !figure_in(cell); };
      if (cells.size() > 3 && std::count_if(cells.begin() + 1, cells.end(), is_text) == 1)
        throw InputError("line {} has '{}' among its figures", number,
                         excerpt(*std::find_if(cells.begin() + 1, cells.end(), is_text)));
      if (block.rows.empty()) block.heading = std::move(cells);
      if (!block.rows.empty() && stray.empty()) stray = fmt::format("line {}, '{}',", number, excerpt(line));
      return;
    }
    if (!stray.empty()) throw InputError("{} is in the middle of the table, but is no row of figures", stray);
    block.rows.push_back(std::move(cells));
  });
  return block;
}

/// Columns that are numbered look like a row of figures.
bool counts_up(const Cells& cells) {
  const std::optional<int> first = to_number<int>(cells.front());
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!first || *first > 1 || to_number<int>(cells[i]) != *first + static_cast<int>(i)) return false;
  }
  return true;
}

PairTable read_square(Block block, const std::string& name, PairValues values) {
  auto& [heading, rows] = block;
  Cells first = rows.front();
  std::erase(first, "");
  if (first.size() > 2 && counts_up({first.begin() + (figure_in(first.front()) ? 0 : 1), first.end()})) {
    heading = first;
    rows.erase(rows.begin());
  }
  const std::size_t hosts = rows.size();
  std::size_t width = 0;
  for (const Cells& row : rows) width = std::max(width, row.size());
  const bool named = width == hosts + 1 ||
                     std::ranges::any_of(rows, [](const Cells& row) { return !figure_in(row.front()); });
  // A line is trimmed, so an empty cell on the diagonal is lost from the first row's start or the last one's
  // end.
  if (!named && hosts > 0 && rows.front().size() + 1 == width) rows.front().insert(rows.front().begin(), "");
  if (hosts > 0 && rows.back().size() + 1 == width) rows.back().emplace_back();
  const std::size_t skipped = named ? 1 : 0;
  for (const Cells& row : rows) {
    if (row.size() != hosts + skipped)
      throw InputError("{} is not square: it has {} of figures, and one of them has {}. Is it cut short?",
                       name, counted(hosts, "row"), row.size() - skipped);
  }

  std::erase(heading, "");
  const bool headed = heading.size() == hosts || heading.size() == hosts + 1;
  TableBuilder table(values);
  Cells names;
  for (std::size_t i = 0; i < hosts; ++i) {
    names.push_back(named    ? rows[i].front()
                    : headed ? heading[heading.size() - hosts + i]
                             : std::to_string(i));
    if (names.back().ends_with(':')) names.back().pop_back();
    if (table.place_of(names.back()) != i)
      throw InputError("{} has two rows for {}", name, excerpt(names.back()));
  }
  // Columns may be in another order than the rows.
  const Cells columns = headed ? Cells(heading.end() - std::ssize(names), heading.end()) : names;
  const bool same_names = std::ranges::is_permutation(columns, names);
  for (std::size_t column = 0; column < hosts; ++column) {
    const std::size_t to = same_names ? table.place_of(columns[column]) : column;
    for (std::size_t from = 0; from < hosts; ++from) table.set(from, to, rows[from][skipped + column]);
  }
  return std::move(table).finish();
}

}  // namespace

PairTable read_pair_table(const Source& source, PairValues values) {
  const Block square = find_block(source, [](const Cells& cells) {
    return cells.size() > 2 && are_figures(std::span(cells).subspan(1));
  });
  const bool is_list = square.rows.empty() || (square.rows.size() > 4 && square.rows.back().size() == 3);
  if (!is_list) return read_square(square, source.name, values);

  TableBuilder table(values);
  const Block list =
      find_block(source, [](const Cells& cells) { return cells.size() == 3 && figure_in(cells[2]); });
  if (list.rows.empty())
    throw InputError(
        "{} holds no table of pairs: expected a row of figures for each host, or rows of two hosts and a "
        "figure",
        source.name);
  for (const Cells& row : list.rows) {
    const std::size_t from = table.place_of(row[0]);
    table.set(from, table.place_of(row[1]), row[2]);
  }
  return std::move(table).finish();
}

}  // namespace fabricprobe
