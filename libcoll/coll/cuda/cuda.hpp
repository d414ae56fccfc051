#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coll/memory/device.hpp"

namespace coll {

/// The PCI address of each GPU that this process may use, by device number, spelt as in sysfs. Throws
/// InvalidArgument, with the reason, if there is none.
std::vector<std::string> list_gpus();

/// Makes a GPU the calling thread's, and returns its memory. Throws InvalidArgument.
std::unique_ptr<Device> open_gpu(int number);

}  // namespace coll
