#include "fabricprobe/import/table.hpp"

#include <algorithm>
#include <utility>

#include "coll/random.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe::nccl {
namespace {

void add_errors(Half& sum, const Half& half) {
  if (half.wrong) sum.wrong = sum.wrong.value_or(0) + *half.wrong;
  sum.deviation = std::max(sum.deviation, half.deviation);
}

void average(Half& mean, const Half& half) {
  mean.min_us = std::min(mean.min_us.value_or(mean.time_us), half.min_us.value_or(half.time_us));
  mean.max_us = std::max(mean.max_us.value_or(mean.time_us), half.max_us.value_or(half.time_us));
  mean.samples += half.samples;
  const double weight = static_cast<double>(half.samples) / mean.samples;
  // The mean of rates that goes with the mean of times is the harmonic one.
  const auto harmonic = [&](double a, double b) {
    return a > 0 && b > 0 && a != b ? 1 / (((1 - weight) / a) + (weight / b)) : a;
  };
  mean.time_us += weight * (half.time_us - mean.time_us);
  mean.algbw = harmonic(mean.algbw, half.algbw);
  mean.busbw = harmonic(mean.busbw, half.busbw);
}

}  // namespace

Table::Key Table::key_of(const Row& row) {
  const std::hash<std::string> hash;
  return {coll::mix(hash(row.type) + row.root.value_or(-1), hash(row.op)), row.size};
}

void Table::condense() {
  if (std::exchange(condensed_, true)) return;
  for (std::size_t i = 0; i < rows_.size(); ++i) index_.emplace(key_of(rows_[i]), i);
}

bool Table::fold(const Row& row) {
  const Key key = key_of(row);
  const auto after = index_.upper_bound(key);
  if (after == index_.begin()) return false;
  const auto& [near, place] = *std::prev(after);
  if (near.first != key.first || row.size - near.second > row.size / 100) return false;
  for (std::size_t i = 0; i < row.halves.size(); ++i) {
    std::optional<Half>& kept = rows_[place].halves.at(i);
    const std::optional<Half>& half = row.halves.at(i);
    if (!kept || !half) continue;
    add_errors(*kept, *half);
    if (near == key) average(*kept, *half);
  }
  return true;
}

void Table::add(Row row) {
  ++seen_;
  if (rows_.size() >= most_whole_rows) condense();
  if (condensed_) {
    if (fold(row)) return;
    if (rows_.size() >= 3 * most_whole_rows)
      throw InputError("a run has more than the limit of {} different rows", 3 * most_whole_rows);
    index_.emplace(key_of(row), rows_.size());
  }
  rows_.push_back(std::move(row));
}

void Table::absorb(const Table& other) {
  condense();
  for (const Row& row : other.rows_) add(row);
  seen_ += other.seen_ - other.rows_.size();
}

}  // namespace fabricprobe::nccl
