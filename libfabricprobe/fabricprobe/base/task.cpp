#include "fabricprobe/base/task.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>
#include <vector>

namespace fabricprobe {
namespace {

using namespace std::chrono_literals;

struct Board {
  std::mutex mutex;
  std::vector<const Task*> tasks;  ///< The oldest first.
  Notify show;
  std::chrono::steady_clock::time_point due;
  bool shown = false;
};

Board& board() {
  static Board only;
  return only;
}

}  // namespace

Task::Task(std::string what, double steps) : what_(std::move(what)), steps_(steps) {
  const std::scoped_lock lock(board().mutex);
  board().tasks.push_back(this);
}

Task::~Task() {
  const std::scoped_lock lock(board().mutex);
  std::erase(board().tasks, this);
  if (board().tasks.empty() && std::exchange(board().shown, false)) board().show("");
}

void Task::advance(double steps) {
  done_ += steps;
  Board& all = board();
  const std::unique_lock lock(all.mutex, std::try_to_lock);
  if (!lock || !all.show || std::chrono::steady_clock::now() < all.due) return;
  all.due = std::chrono::steady_clock::now() + 200ms;
  all.shown = true;
  all.show(all.tasks[0]->status() + (all.tasks.size() > 1 ? "; " + all.tasks[1]->status() : ""));
}

void Task::skip(double steps) {
  const std::scoped_lock lock(board().mutex);
  steps_ -= steps;
}

std::string Task::status() const {
  const double share = std::min(0.99, done_ / steps_);
  if (steps_ <= 0 || share <= 0) return what_;
  const double left =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() * (1 - share) / share;
  return fmt::format("{}: {:.0f}%, about {:.0f} {} left", what_, 100 * share,
                     std::ceil(left < 100 ? left : left / 60), left < 100 ? "s" : "min");
}

Task::Watcher::Watcher(Notify show) {
  const std::scoped_lock lock(board().mutex);
  board().show = std::move(show);
  board().due = std::chrono::steady_clock::now() + 1s;
}

Task::Watcher::~Watcher() {
  const std::scoped_lock lock(board().mutex);
  board().show = nullptr;
  board().shown = false;
}

}  // namespace fabricprobe
