//! `throng completions` and `throng man`: made from the flags, so they cannot go stale.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Cli, Exit};

pub fn completions(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "throng", &mut script);
    print(&script)
}

/// One page, with each command's flags after the main ones.
pub fn man_page() -> Result<Exit> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let examples = command.get_about().cloned().unwrap_or_default();
    command = command.about(env!("CARGO_PKG_DESCRIPTION")).long_about(examples);
    command.build();
    let (main, mut page) = (Man::new(command.clone()), Vec::new());
    main.render_title(&mut page)?;
    main.render_name_section(&mut page)?;
    writeln!(
        page,
        ".SH DESCRIPTION\n.nf\n{}\n.fi",
        command.get_long_about().cloned().unwrap_or_default()
    )?;
    main.render_options_section(&mut page)?;
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let (name, about) =
            (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
        writeln!(page, ".SH THRONG {}\n{about}.", name.to_uppercase())?;
        // The flags that it shares with a single run stand above.
        let is_shared = |arg: &clap::Arg| {
            command
                .get_arguments()
                .any(|main| main.get_id() == arg.get_id() && main.get_help() == arg.get_help())
        };
        let own = subcommand.get_arguments().filter(|arg| !is_shared(arg) && !arg.is_hide_set());
        for arg in own {
            writeln!(page, ".TP\n.B {arg}\n\\&{}", arg.get_help().cloned().unwrap_or_default())?;
        }
    }
    main.render_extra_section(&mut page)?;
    print(&page)
}

fn print(text: &[u8]) -> Result<Exit> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Done),
    }
}
