#include "fabricprobe/topology/network.hpp"

#include "coll/names.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/table_routing.hpp"

namespace fabricprobe {

EndpointId find_endpoint(const Fabric& fabric, const std::string& name) {
  const std::size_t separator = name.find_first_of("/ ");
  const Host& host = fabric[fabric.resolve({name.substr(0, separator)}).front()];
  if (separator == std::string::npos) return host.endpoints.front();

  const std::string_view wanted = trim(std::string_view(name).substr(separator + 1));
  std::vector<std::string> adapters;
  for (const EndpointId id : host.endpoints) {
    const std::string& adapter = adapters.emplace_back(fabric[id].adapter);
    const std::string with_port = fmt::format("{}:{}", adapter, fabric[fabric[id].uplink].port);
    if (coll::equal_ignoring_case(adapter, wanted) || coll::equal_ignoring_case(with_port, wanted)) return id;
  }
  throw InputError("{} has no adapter '{}', only {}", host.name, wanted, listed(adapters, 16));
}

Route look_up_route(const Network& network, EndpointId from, EndpointId to) {
  Route route;
  if (from == to) return route;
  if (const auto* tables = dynamic_cast<const TableRouting*>(&network.routing())) {
    const auto outcome = tables->follow(from, to, route);
    if (outcome == TableRouting::Outcome::no_table)
      throw InputError("{}", tables->explain(outcome, to, route));
  }
  network.routing().trace(from, to, route);
  route.erase(route.begin());
  return route;
}

}  // namespace fabricprobe
