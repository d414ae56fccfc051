#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "fabricprobe/error.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace fabricprobe::app {

/// A program's or subcommand's options. It keeps CLI11, which is slow to compile, in one file.
class Options {
 public:
  /// Takes one value, each time that it is given. What it throws is shown with the option's name.
  using Setter = std::function<void(const std::string&)>;

  explicit Options(CLI::App& app, std::string heading = "Options")
      : app_(&app), heading_(std::move(heading)) {}

  /// The same options, with the next ones under another heading of the help.
  [[nodiscard]] Options under(std::string heading) const { return Options(*app_, std::move(heading)); }

  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             Setter set) const;
  void flag(const std::string& names, const std::string& help, bool& target) const;
  /// A positional argument, or with `several` one or more. It is required unless its name is in brackets.
  void argument(const std::string& name, const std::string& help, Setter set, bool several = false) const;
  /// `chosen` is called after parsing, if the subcommand was given.
  [[nodiscard]] Options subcommand(const std::string& name, const std::string& summary,
                                   const std::string& example, std::function<void()> chosen = {}) const;

 private:
  CLI::App* app_;
  std::string heading_;
};

class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& summary, const std::string& example);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  [[nodiscard]] Options options() const { return Options(*app_); }

  /// Returns the text to print instead of running, for --help, --man and --version. Throws InputError.
  std::optional<std::string> parse(std::span<char*> arguments);

 private:
  std::unique_ptr<CLI::App> app_;
};

/// The command as a shell would take it again.
std::string quote_command(std::span<char*> arguments);

}  // namespace fabricprobe::app
