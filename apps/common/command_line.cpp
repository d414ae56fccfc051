#include "common/command_line.hpp"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "common/man_page.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/base/version.hpp"

namespace fabricprobe::app {
namespace {

CLI::callback_t for_each_value(const std::string& names, Options::Setter set) {
  return [names, set = std::move(set)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const std::runtime_error& error) {
      throw InputError("{}: {}", fmt::join(split(names, ","), "/"), error.what());
    }
    return true;
  };
}

constexpr std::string_view example_heading = "\nExample:\n  ";

std::string footer(const std::string& example) {
  return std::string(example_heading) + example;
}

void collect_manuals(const CLI::App& app, const std::string& name, std::vector<CommandManual>& manuals) {
  CommandManual manual{name, app.get_description(), "", app.get_footer().substr(example_heading.size())};
  for (const std::string& heading : app.get_groups()) {
    for (const CLI::Option* option : app.get_options()) {
      const bool obvious = app.get_parent() != nullptr && option == app.get_help_ptr();
      if (option->get_group() != heading || heading.empty() || obvious) continue;
      if (option->get_positional()) {
        const std::string argument = option->get_name(true) + (option->get_allow_extra_args() ? "..." : "");
        manual.arguments += " " + (option->get_required() ? argument : "[" + argument + "]");
      }
      const std::string names =
          option->get_positional() ? option->get_name(true) : option->get_name(false, true);
      const std::string value = option->get_expected_min() > 0 ? option->get_type_name() : "";
      manual.options.push_back({heading, fmt::format("{} {}", fmt::join(split(names, ","), ", "), value),
                                option->get_description()});
    }
  }
  manuals.push_back(std::move(manual));
  for (const CLI::App* subcommand : app.get_subcommands({}))
    collect_manuals(*subcommand, name + " " + subcommand->get_name(), manuals);
}

}  // namespace

void Options::value(const std::string& names, const std::string& placeholder, const std::string& help,
                    Setter set) const {
  app_->add_option(names, for_each_value(names, std::move(set)), help)
      ->type_name(placeholder)
      ->take_all()
      ->group(heading_);
}

void Options::flag(const std::string& names, const std::string& help, bool& target) const {
  app_->add_flag(names, target, help)->group(heading_);
}

void Options::argument(const std::string& name, const std::string& help, Setter set) const {
  const bool optional = name.starts_with('[');
  const std::string bare = optional ? name.substr(1, name.size() - 2) : name;
  app_->add_option(bare, for_each_value(bare, std::move(set)), help)->required(!optional);
}

void Options::arguments(const std::string& name, const std::string& help,
                        std::vector<std::string>& target) const {
  argument(name, help, [&target](const std::string& text) { target.push_back(text); });
  app_->get_options().back()->expected(1, -1)->allow_extra_args();
}

Options Options::subcommand(const std::string& name, const std::string& summary, const std::string& example,
                            std::function<void()> chosen) const {
  app_->require_subcommand(0, 1);
  return {*app_->add_subcommand(name, summary)
               ->require_subcommand(0, 1)
               ->footer(footer(example))
               ->callback(std::move(chosen)),
          *command_};
}

CommandLine::CommandLine(std::span<char*> arguments, const std::string& program, const std::string& summary,
                         const std::string& example)
    : arguments_(arguments),
      command_(printable(std::filesystem::path(arguments[0]).filename().string())),
      app_(std::make_unique<CLI::App>(summary, program)) {
  for (const char* argument : arguments.subspan(1)) command_ += " " + printable(shell_quote(argument));
  app_->footer(footer(example));
  app_->set_version_flag("--version", fmt::format("{} {}\nback ends: {}", program, version, back_ends));
  app_->add_flag("--man")->group("");  // The build makes the man pages with it.
  app_->get_formatter()->column_width(32);
}

CommandLine::~CommandLine() = default;

std::optional<std::string> CommandLine::parse() {
  try {
    app_->parse(static_cast<int>(arguments_.size()), arguments_.data());
  } catch (const CLI::CallForVersion& request) {
    return fmt::format("{}\n", request.what());
  } catch (const CLI::CallForHelp&) {
    return app_->help();
  } catch (const CLI::ParseError& error) {
    if (app_->count("--man") == 0) throw InputError("{} (--help lists the options)", error.what());
  }
  if (app_->count("--man") == 0) return std::nullopt;
  std::vector<CommandManual> manuals;
  collect_manuals(*app_, app_->get_name(), manuals);
  return man_page(manuals);
}

}  // namespace fabricprobe::app
