#pragma once

#include <cstdint>
#include <string>

#include "fabricprobe/base/source.hpp"

// The files that people bring, so that a reader which is given the wrong one can say what it is.
namespace fabricprobe {

/// What a reader takes.
enum class InputKind : std::uint8_t { results, journal, topology, hosts, hwloc, tuning, other };

/// For a reader that is about to refuse `source`. If its start shows another kind of file than `wanted`, this
/// throws an InputError that names the format and what to run. Otherwise the reader's own refusal stands.
void refuse_known_format(const Source& source, InputKind wanted);
/// Likewise for a reader that streams. It does nothing unless `path` is a regular file.
void refuse_known_file(const std::string& path, InputKind wanted);

}  // namespace fabricprobe
