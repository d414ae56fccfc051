#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/render/series.hpp"

namespace fabricprobe {

/// Writes one gnuplot table for each series, and one for the last matrix. Returns the files. Throws
/// InputError and RunError.
std::vector<std::filesystem::path> write_tables(const Runs& runs, const std::filesystem::path& folder);

/// As much of the series in a folder's tables as figures need. Other files are left alone. Throws InputError.
SeriesByFile read_tables(const std::filesystem::path& folder);

/// Has fabricprobe-plot draw the folder's tables, and says where the plots are or why there are none.
void draw_plots(const std::filesystem::path& folder, const Notify& notify);

/// Draws the tables of the current folder beside them, as PNG and SVG, with the gnuplot files in `scripts`.
/// Returns the pictures. Throws InputError and RunError.
std::vector<std::string> draw_tables(const std::filesystem::path& scripts, const std::string& subject);

}  // namespace fabricprobe
