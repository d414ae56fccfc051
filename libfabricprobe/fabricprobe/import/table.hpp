#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fabricprobe::nccl {

/// The out-of-place or the in-place figures of a row.
struct Half {
  /// Stands for nan or inf in the last column, which JSON could not hold.
  static constexpr double not_a_number = 3e38;

  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
  std::optional<double> min_us;
  std::optional<double> max_us;
  std::optional<double> wrong;      ///< Elements.
  std::optional<double> deviation;  ///< Of the worst element: logs from before August 2022 give no count.
  int samples = 1;                  ///< The rows that were averaged into it.
};

struct Row {
  std::size_t size = 0;
  std::size_t count = 0;
  std::string type;
  std::string op;  ///< Empty where an older log prints none.
  std::optional<int> root;
  std::array<std::optional<Half>, 2> halves;  ///< Out of place, then in place.
  std::string ran;                            ///< The algorithm and protocol, where the log gives them.
};

/// The rows of a run. Once it is condensed, it takes any number of them in bounded memory: a row is averaged
/// into an earlier one of its size, and one within 1% of an earlier size leaves only its errors.
class Table {
 public:
  /// Rows kept as they are. `-d all -o all` prints about 2,000.
  static constexpr std::size_t most_whole_rows = 10'000;

  /// Throws InputError if even the condensed rows are too many.
  void add(Row row);
  void condense();

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  /// Adds all that another table was given.
  void absorb(const Table& other);
  /// How many rows it was given.
  [[nodiscard]] std::size_t seen() const { return seen_; }

 private:
  using Key = std::pair<std::uint64_t, std::size_t>;  ///< A hash of type, operation and root; the size.
  static Key key_of(const Row& row);
  bool fold(const Row& row);

  std::vector<Row> rows_;
  std::map<Key, std::size_t> index_;
  std::size_t seen_ = 0;
  bool condensed_ = false;
};

}  // namespace fabricprobe::nccl
