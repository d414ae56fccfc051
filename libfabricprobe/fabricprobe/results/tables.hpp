#pragma once

#include <filesystem>
#include <vector>

#include "fabricprobe/error.hpp"
#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// Writes one gnuplot table for each series among a journal's points. Where several runs hold the same point,
/// all are kept. Returns the files. Throws RunError.
std::vector<std::filesystem::path> write_tables(const std::vector<Record>& journal,
                                                const std::filesystem::path& folder);

/// Has fabricprobe-plot draw the folder's tables, and says where the plots are or why there are none.
void draw_plots(const std::filesystem::path& folder, const Notify& notify);

}  // namespace fabricprobe
