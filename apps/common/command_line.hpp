#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace fabricprobe::app {

/// A program's or subcommand's options. It keeps CLI11, which is slow to compile, in one file.
class Options {
 public:
  /// Takes one value, each time that it is given. What it throws is shown with the option's name.
  using Setter = std::function<void(const std::string&)>;

  Options(CLI::App& app, const std::string& command, std::string heading = "Options")
      : app_(&app), command_(&command), heading_(std::move(heading)) {}

  /// The whole command as a shell would take it again, for the record.
  [[nodiscard]] const std::string& command() const { return *command_; }

  /// The same options, with the next ones under another heading of the help.
  [[nodiscard]] Options under(std::string heading) const { return {*app_, *command_, std::move(heading)}; }

  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             Setter set) const;
  void flag(const std::string& names, const std::string& help, bool& target) const;
  /// A positional argument. It is required unless its name is in brackets.
  void argument(const std::string& name, const std::string& help, Setter set) const;
  /// Likewise, one or more.
  void arguments(const std::string& name, const std::string& help, std::vector<std::string>& target) const;
  /// `chosen` is called after parsing, if the subcommand was given.
  [[nodiscard]] Options subcommand(const std::string& name, const std::string& summary,
                                   const std::string& example, std::function<void()> chosen = {}) const;

 private:
  CLI::App* app_;
  const std::string* command_;
  std::string heading_;
};

class CommandLine {
 public:
  CommandLine(std::span<char*> arguments, const std::string& program, const std::string& summary,
              const std::string& example);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  [[nodiscard]] Options options() const { return {*app_, command_}; }

  /// Returns the text to print instead of running, for --help, --man and --version. Throws InputError.
  std::optional<std::string> parse();

 private:
  std::span<char*> arguments_;
  std::string command_;
  std::unique_ptr<CLI::App> app_;
};

}  // namespace fabricprobe::app
