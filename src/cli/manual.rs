//! `throng completions` and `throng man`: made from the flags, so they cannot go stale.

use std::io::Write;

use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::Exit;
use super::args::{Cli, EXAMPLES, EXIT_CODES, USAGE};
use super::parse::with_wrk_version;
use super::stdout::Stdout;

/// This leaves out the hidden commands, which clap's completions would offer.
fn public_command(shows: fn(&Arg) -> bool) -> Command {
    let all = with_wrk_version(Cli::command());
    Command::new("throng")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .after_help(EXIT_CODES)
        .args(all.get_arguments().filter(|arg| shows(arg)))
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()))
}

pub fn completions(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    // With the URL and a script's arguments, zsh would look for a command only in the third word.
    let mut command = public_command(|arg| !arg.is_positional());
    clap_complete::generate(shell, &mut command, "throng", &mut script);
    print(&script)
}

/// One page, with each command's flags after the main ones.
pub fn man_page() -> Result<Exit> {
    let mut command =
        public_command(|_| true).about(env!("CARGO_PKG_DESCRIPTION")).disable_help_subcommand(true);
    command.build();
    let (main, mut page) = (Man::new(command.clone()), Vec::new());
    main.render_title(&mut page)?;
    main.render_name_section(&mut page)?;
    writeln!(page, ".SH SYNOPSIS\n.nf\n{}\n.fi", USAGE.replace("\n       ", "\n"))?;
    writeln!(page, ".SH DESCRIPTION\n.nf\n{EXAMPLES}\n.fi")?;
    main.render_options_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        let (name, about) =
            (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
        writeln!(page, ".SH THRONG {}\n{about}.", name.to_uppercase())?;
        // The flags that it shares with a single run stand above.
        let is_shared = |arg: &Arg| {
            command
                .get_arguments()
                .any(|main| main.get_id() == arg.get_id() && main.get_help() == arg.get_help())
        };
        let own = subcommand.get_arguments().filter(|arg| !is_shared(arg) && !arg.is_hide_set());
        for arg in own {
            let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
            writeln!(
                page,
                ".TP\n.B {short}{arg}\n\\&{}",
                arg.get_help().cloned().unwrap_or_default()
            )?;
        }
    }
    main.render_extra_section(&mut page)?;
    print(&page)
}

fn print(text: &[u8]) -> Result<Exit> {
    Stdout::open()?.print(text).map(|()| Exit::Done)
}
