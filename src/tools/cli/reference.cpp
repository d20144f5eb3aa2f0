#include "tools/cli/reference.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace mrc::cli {
namespace {

// The targets that the declarations are bound to end with the command, so they can be read but not parsed.
Options options_of(const CommandEntry& entry) {
  Options options;
  if (entry.make == nullptr) return options;
  entry.make()->declare(options);
  options.section("Options");
  options.add("--json", "", kJsonHelp, {});
  return options;
}

std::vector<CommandEntry> members_of(const CommandEntry& family, std::vector<CommandEntry> commands) {
  std::erase_if(commands, [&](const CommandEntry& entry) {
    const size_t space = entry.name.find(' ');
    return family.name != (space == entry.name.npos ? "" : entry.name.substr(0, space));
  });
  return commands;
}

// The program itself comes first, with no name.
std::vector<CommandEntry> with_program(std::vector<CommandEntry> commands) {
  commands.insert(commands.begin(), {"", "Multipath Reliable Connection in software", nullptr});
  return commands;
}

std::string invocation(const CommandEntry& entry) {
  return entry.name.empty() ? "mrc" : fmt::format("mrc {}", entry.name);
}

std::string page_name(const CommandEntry& entry) {
  std::string name = invocation(entry);
  std::replace(name.begin(), name.end(), ' ', '-');
  return name;
}

// An option may have several, as in "-q,--quiet".
std::string spellings(const Options::Declaration& declared, std::string_view separator) {
  return fmt::to_string(fmt::join(split_list(declared.name, ','), separator));
}

std::string roff(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if ((escaped.empty() || escaped.back() == '\n') && (letter == '.' || letter == '\'')) escaped += "\\&";
    escaped += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  }
  return escaped;
}

std::string synopsis(const CommandEntry& entry, const Options& options) {
  std::string words = entry.make != nullptr ? "[OPTIONS]" : "COMMAND ...";
  for (const Options::Declaration& declared : options.declarations()) {
    const bool positional = !declared.name.starts_with('-');
    const std::string word = positional ? declared.name + (declared.repeatable ? "..." : "")
                                        : declared.name + " " + declared.value;
    if (declared.required || positional) words += declared.required ? " " + word : " [" + word + "]";
  }
  return options.program() != nullptr ? words + " -- PROGRAM..." : words;
}

// Each group after the main one is a subsection, since headings such as FILES have a meaning of their own.
std::string options_section(const Options& options) {
  std::vector<std::pair<std::string, std::string>> groups{{"Options", ""}};
  for (const Options::Declaration& declared : options.declarations()) {
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](auto& each) { return each.first == declared.section; });
    if (group == groups.end())
      group = groups.emplace(group, declared.section, fmt::format(".SS {}\n", roff(declared.section)));
    group->second += fmt::format(".TP\n\\fB{}\\fR {}\n{}\n", roff(spellings(declared, ", ")),
                                 roff(declared.value), roff(declared.help));
  }
  std::string text;
  for (const auto& group : groups) text += group.second;
  return text;
}

std::string manual_page(const CommandEntry& entry, const std::vector<CommandEntry>& commands) {
  const Options options = options_of(entry);
  std::string page =
      fmt::format(".TH {0} 1 \"\" \"SoftMRC {1}\"\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n.B {3}\n{4}\n",
                  roff(page_name(entry)), MRC_VERSION, roff(entry.summary), roff(invocation(entry)),
                  roff(synopsis(entry, options)));
  const auto add_section = [&page](std::string_view heading, std::string_view body) {
    if (!body.empty()) page += fmt::format(".SH {}\n{}", heading, body);
  };
  std::string members;
  for (const CommandEntry& member : members_of(entry, commands))
    members += fmt::format(".TP\n.BR {} (1)\n{}\n", roff(page_name(member)), roff(member.summary));
  add_section("COMMANDS", members);
  add_section("OPTIONS", options_section(options));
  if (!options.footer().empty()) add_section("NOTES", fmt::format(".nf\n{}\n.fi\n", roff(options.footer())));
  add_section("EXIT STATUS",
              "0 when done, 1 if it ran and failed, and 2 for bad input, unless the notes say otherwise.\n");
  add_section("SEE ALSO", std::string(entry.name.empty() ? "" : ".BR mrc (1)\n.PP\n") +
                              "The manual, which also lists the environment variables, begins at\n"
                              "share/doc/softmrc/docs/README.md under the prefix of the installation.\n");
  return page;
}

}  // namespace

std::map<std::string, std::string> manual_pages(const std::vector<CommandEntry>& commands) {
  std::map<std::string, std::string> pages;
  for (const CommandEntry& entry : with_program(commands))
    pages[page_name(entry) + ".1"] = manual_page(entry, commands);
  return pages;
}

std::string completion_script(const std::vector<CommandEntry>& commands) {
  std::string cases;
  // Listed backwards, so that a member is matched before its family, and that before the program.
  for (const CommandEntry& entry : with_program(commands)) {
    std::string flags = entry.name.empty() ? "--help --version" : "--help";
    std::string members;
    const Options options = options_of(entry);
    for (const Options::Declaration& declared : options.declarations()) {
      if (declared.name.starts_with('-')) flags += " " + spellings(declared, " ");
    }
    for (const CommandEntry& member : members_of(entry, commands))
      members += fmt::format("{} ", member.name.substr(member.name.find(' ') + 1));
    cases.insert(0, fmt::format("    '{0} ') words='{1}' flags='{2}' ;;\n    '{0} '*) flags='{2}' ;;\n",
                                invocation(entry), members, flags));
  }
  return fmt::format(R"(_mrc() {{
  local words='' flags='' typed="${{COMP_WORDS[COMP_CWORD]}}" before='mrc ' at
  for ((at = 1; at < COMP_CWORD; at++)); do before+="${{COMP_WORDS[at]}} "; done
  case $before in
    *' -- '*) ;;
{}  esac
  [[ $typed != -* ]] || words=$flags
  # shellcheck disable=SC2207 # no word has a space
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _mrc mrc
)",
                     cases);
}

}  // namespace mrc::cli
