#pragma once

#include <mpi.h>

#include <algorithm>
#include <functional>
#include <vector>

/// Times several ways of doing one collective through the same loop, taking turns so that noise hits all
/// alike. Returns microseconds per call on the slowest rank: for the first contender its median, and for the
/// others that time scaled by the median of their ratios to it, turn by turn.
inline std::vector<double> race(const std::vector<std::function<void()>>& contenders) {
  constexpr int turns = 41;
  constexpr double seconds_per_turn = 2e-3;
  const auto time = [](const std::function<void()>& call, int repeats) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < repeats; ++i) call();
    double seconds = (MPI_Wtime() - start) / repeats;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
  };

  for (const auto& call : contenders) time(call, 3);
  const int repeats = std::max(1, static_cast<int>(seconds_per_turn / time(contenders.front(), 5)));
  std::vector<std::vector<double>> samples(contenders.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t i = 0; i < contenders.size(); ++i) samples[i].push_back(time(contenders[i], repeats));
  }

  const auto median = [](std::vector<double> values) {
    std::ranges::sort(values);
    return values[turns / 2];
  };
  std::vector<double> microseconds;
  for (std::vector<double> ratios : samples) {
    for (int turn = 0; turn < turns; ++turn) ratios[turn] /= samples[0][turn];
    microseconds.push_back(median(ratios) * median(samples[0]) * 1e6);
  }
  return microseconds;
}
