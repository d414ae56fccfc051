#pragma once

#include "fabricprobe/topology/network.hpp"
#include "support/files.hpp"

/// A route as `fabricprobe route` prints it.
inline std::string route_between(const fabricprobe::Network& network, const std::string& from,
                                 const std::string& to) {
  const fabricprobe::Fabric& fabric = network.fabric();
  std::string text;
  for (const auto& hop : look_up_route(network, find_endpoint(fabric, from), find_endpoint(fabric, to))) {
    text += (text.empty() ? "" : ",") + fabric.name(hop.link);
  }
  return text;
}

/// Checks every route of a paths.tsv, which ibtracert traced.
inline void expect_traced_paths(const fabricprobe::Network& network, const std::string& file) {
  const fabricprobe::Source source = fabricprobe::read_source(file);
  const auto lines = fabricprobe::split(source.text, "\n");
  ASSERT_GT(lines.size(), 20) << file;
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const auto cells = fabricprobe::split(line, "\t");
    ASSERT_EQ(route_between(network, std::string(cells[0]), std::string(cells[1])), cells[2])
        << file << ": " << line;
  }
}
