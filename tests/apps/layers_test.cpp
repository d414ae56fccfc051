// The check that the build runs on both libraries and the apps.

#include <gmock/gmock.h>

#include "support/shell.hpp"

namespace {

using Layers = ShellTest;

TEST_F(Layers, AnIncludeAgainstTheirOrderIsRefused) {
  for (const auto& [file, header, allowed] : {std::tuple{"high/a.cpp", "\"lib/low/b.hpp\"", true},
                                              {"journal/a.cpp", "<nlohmann/json.hpp>", true},
                                              {"low/a.cpp", "\"lib/high/b.hpp\"", false},
                                              {"low/a.hpp", "<lib/high/b.hpp>", false},
                                              {"low/a.cpp", "\"../high/b.hpp\"", false},
                                              {"a.hpp", "\"lib/low/b.hpp\"", false},
                                              {"other/a.cpp", "<vector>", false},
                                              {"journal/a.hpp", "<nlohmann/json.hpp>", false},
                                              {"high/a.cpp", "\"lib/journal/json.hpp\"", false}}) {
    dir.write(std::string("lib/") + file, fmt::format("#include {}\n", header));
    const Outcome outcome =
        run(R"(cmake -DROOT="$PWD/lib" '-DORDER=low;journal;high' -P "$SOURCE/cmake/CheckIncludes.cmake")");
    EXPECT_EQ(outcome.status == 0, allowed) << file << " " << header << outcome;
    run("rm -r lib");
  }
}

}  // namespace
