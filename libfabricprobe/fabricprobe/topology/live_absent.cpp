#include "fabricprobe/topology/readers.hpp"

namespace fabricprobe {

LiveSubnet discover_subnet(const Notify& /*notify*/) {
  throw InputError(
      "this build has no live discovery: rebuild with libibnetdisc and libibmad, or give --topology the "
      "output of "
      "ibnetdiscover");
}

}  // namespace fabricprobe
