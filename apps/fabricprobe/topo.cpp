#include "commands.hpp"
#include "fabricprobe/render/text.hpp"
#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe::app {
namespace {

enum class Format : std::uint8_t { summary, topology_conf, graphviz };

constexpr auto names_of(Format /*unused*/) {
  return std::to_array<std::string_view>({"summary", "topology.conf", "graphviz"});
}

struct TopoArguments {
  NetworkSource network;
  PoolSource pool;
  Format format = Format::summary;
};

}  // namespace

Action topo_command(const Options& options) {
  auto request = std::make_shared<TopoArguments>();
  add_topology_options(options, request->network);
  add_pool_options(options, request->pool);
  options.under("Output").value("--format", "F", choices<Format>() + " (default: summary)",
                                set_choice<Format>(request->format));

  return [request](Console& console) {
    const Network network = load_network(request->network, console.notifier());
    auto [record, text] = summarise(network, network.fabric().resolve(request->pool.read()));
    if (request->format != Format::summary) {
      text = request->format == Format::graphviz ? to_graphviz(network.fabric())
                                                 : to_topology_conf(network.fabric());
      record.set("text", text);
    }
    console.show(record, text);
    return ExitStatus::fine;
  };
}

}  // namespace fabricprobe::app
