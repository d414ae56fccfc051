#include <fstream>

#include "fabricprobe/base/process.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/render/figure.hpp"
#include "fabricprobe/render/tables.hpp"

namespace fabricprobe {
namespace {

/// Inside single quotes gnuplot expands nothing. It misreads a doubled quote at the start of a string, so a
/// quote is joined on as a string of its own. Its SVG leaves `>` as it is, which XML forbids after `]]`.
std::string gnuplot_string(std::string_view text) {
  std::string quoted = "'";
  for (const char c : printable(text)) {
    if (c == '>' && quoted.ends_with("]]")) quoted += ' ';
    quoted += c == '\'' ? std::string(R"('."'".')") : std::string(1, c);
  }
  return quoted + "'";
}

/// gnuplot refuses a block with no line.
std::string data_block(const char* name, std::size_t trace, const std::vector<Mark>& marks) {
  std::string text = fmt::format("${}{} << END\n#\n", name, trace);
  for (const Mark& mark : marks) text += fmt::format("{} {} {} {}\n", mark.x, mark.y, mark.low, mark.high);
  return text + "END\n";
}

/// What figure.gp takes.
std::string variables_of(const Figure& figure) {
  const auto [least_x, most_x, least_y, most_y] = figure.extent();
  std::string text = fmt::format(
      "heading = {}; x_name = {}; y_name = {}; prediction_name = {}; x_is_size = {:d}; y_is_logarithmic = "
      "{:d}\n"
      "line_rate = {:e}; least_x = {:e}; most_x = {:e}; most_y = {:e}; traces = {}\n"
      "array label[traces]; array colour[traces]; array look[traces]; array age[traces]; array "
      "measured[traces]; array "
      "predicted[traces]\n",
      gnuplot_string(figure.title), gnuplot_string(figure.x_name), gnuplot_string(figure.y_name),
      gnuplot_string(figure.prediction_name), figure.x_is_size, figure.y_is_logarithmic, figure.line_rate,
      least_x, most_x, most_y, figure.traces.size());
  for (std::size_t i = 1; const PlotLine& trace : figure.traces) {
    text += fmt::format(
        "label[{0}] = {1}; colour[{0}] = '{2}'; look[{0}] = {3}; measured[{0}] = {4}; predicted[{0}] = {5}; "
        "age[{0}] = {6}\n",
        i, gnuplot_string(trace.name), trace.colour(), trace.look, trace.measured.size(),
        trace.predicted.size(), trace.age);
    text += data_block("measured", i, trace.measured) + data_block("predicted", i, trace.predicted);
    ++i;
  }
  return text;
}

/// gnuplot does not notice that a write has failed. A PNG ends with its IEND chunk.
bool is_whole_picture(const std::string& file) {
  std::string end(16, ' ');
  std::ifstream(file, std::ios::binary)
      .seekg(-std::ssize(end), std::ios::end)
      .read(end.data(), std::ssize(end));
  return contains(end, "IEND") || contains(end, "</svg>");
}

}  // namespace

std::vector<std::string> draw_tables(const std::filesystem::path& scripts, const std::string& subject) {
  std::vector<std::string> pictures;
  const auto draw = [&](const std::string& name, const std::string& variables, const char* script) {
    for (const char* format : {".png", ".svg"}) {
      const std::string& picture = pictures.emplace_back(name + format);
      const std::string input = "." + picture + ".gp";
      write_file(input, fmt::format("picture = '{}'\n{}", picture, variables));
      const auto drawn = run_process({"gnuplot", "-d", input, scripts / "terminal.gp", scripts / script});
      std::filesystem::remove(input);
      if (!drawn) throw InputError("gnuplot is not installed");
      if (drawn->succeeded && is_whole_picture(picture)) continue;
      std::filesystem::remove(picture);
      throw RunError(
          "gnuplot could not draw {}: {}", picture,
          drawn->succeeded ? "the file was cut short, as when the disk is full" : trim(drawn->output));
    }
  };
  if (std::filesystem::exists("matrix.dat")) draw("matrix", "", "matrix.gp");
  for (const Figure& figure : figures_of(read_tables("."), subject)) {
    // The name of a file comes of it.
    const bool plain =
        figure.collective.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
    if (plain) draw(figure.collective + "-" + figure.kind, variables_of(figure), "figure.gp");
  }
  return pictures;
}

}  // namespace fabricprobe
