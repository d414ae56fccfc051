#pragma once

#include "coll/names.hpp"
#include "coll/verify/defect.hpp"
#include "fabricprobe/journal/record.hpp"

namespace fabricprobe {

inline std::string describe_defect(const coll::Defect& defect) {
  return fmt::format("{}: rank {}, {}, {}: {}", coll::name(defect.kind), defect.rank, defect.step,
                     defect.chunk, defect.explanation);
}

inline Record to_record(const coll::Defect& defect) {
  return {{"kind", "defect"},      {"cause", coll::name(defect.kind)},
          {"rank", defect.rank},   {"step", defect.step},
          {"chunk", defect.chunk}, {"explanation", defect.explanation}};
}

}  // namespace fabricprobe
