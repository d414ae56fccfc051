#include <filesystem>

#include "common/options.hpp"
#include "fabricprobe/render/console.hpp"
#include "fabricprobe/render/tables.hpp"

int main(int argc, char** argv) {
  using namespace fabricprobe;
  return app::run_program("fabricprobe-plot", [&](Console& console) {
    app::CommandLine command_line(
        {argv, argv + argc}, "fabricprobe-plot",
        "Draws the .dat tables of a results folder as PNG and SVG, beside them: throughput against node "
        "count and size, time, and the heat map of fabric-isolate.",
        "fabricprobe-plot results \"Cluster A after the firmware update\"");
    std::filesystem::path folder;
    std::string title;
    command_line.options().argument("DIR", "A results folder", app::set_text(folder));
    command_line.options().argument("[TITLE]", "In place of the algorithm and the collective",
                                    [&](const std::string& text) { title = text; });
    if (const auto help = command_line.parse()) {
      console.show(*help);
      return ExitStatus::fine;
    }
    const auto scripts =
        std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../share/fabricprobe/plot";
    std::error_code error;
    std::filesystem::current_path(folder, error);
    if (error) throw InputError("{} is not a folder", folder.string());
    const std::vector<std::string> pictures = draw_tables(scripts, title);
    if (pictures.empty())
      throw InputError("{} holds no tables; 'fabricprobe plot' makes them from a journal", folder.string());
    for (const std::string& picture : pictures) console.show((folder / picture).string() + "\n");
    return ExitStatus::fine;
  });
}
