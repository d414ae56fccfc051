#include "coll/collective.hpp"

#include "coll/memory/element.hpp"

namespace coll {

std::size_t size_of(Datatype type) {
  return with_element(type, []<typename T>(T /*unused*/) { return sizeof(T); });
}

std::size_t Operation::buffer_bytes(int ranks) const {
  return block_bytes() * block_count(collective, ranks);
}

}  // namespace coll
