#include <infiniband/verbs.h>

#include <span>

#include "coll/verbs/verbs.hpp"

namespace coll {

std::vector<std::string> list_verbs_devices() {
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> list(ibv_get_device_list(&count),
                                                                           ibv_free_device_list);
  std::vector<std::string> names;
  for (ibv_device* device : std::span(list.get(), list ? count : 0)) {
    ibv_context* context = ibv_open_device(device);
    if (context == nullptr) continue;
    names.emplace_back(ibv_get_device_name(device));
    ibv_close_device(context);
  }
  return names;
}

}  // namespace coll
