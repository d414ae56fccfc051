#pragma once

#include "fabricprobe/import/test.hpp"
#include "fabricprobe/import/words.hpp"

// nccl-tests prints a row in three pieces: what it will run, then each half as that ends. Whatever the ranks
// print meanwhile lands between the pieces, often with no blank before it.
namespace fabricprobe::nccl {

/// Whether the current words are a size, a count and a type.
bool starts_row(const Words& words);

/// Reads the first piece, and whatever of the others follows at once. It moves past them.
Row read_row(Words& words, const Test& run);

/// If the current words are the next half of `row`, adds them to it and moves past them. Only their
/// arithmetic tells them from other numbers.
bool resume_row(Words& words, const Test& run, Row& row);

/// Reads the table's header, whose first column is the current word.
void read_layout(const Words& words, Columns& layout);

}  // namespace fabricprobe::nccl
