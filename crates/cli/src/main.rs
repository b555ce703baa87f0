//! The `meltwatch` command: arguments, progress and printing over `meltwatch::jobs`.

mod commands;
mod option_names;
mod plate_args;
mod read_args;
mod terminal;

use clap::{CommandFactory, FromArgMatches, Parser};
use meltwatch::{Error, ErrorKind, Progress, Result};
use option_names::OptionNames;
use std::process::ExitCode;
use std::time::Duration;

/// The conventional exit code after SIGINT.
const INTERRUPTED: u8 = 130;
const CANCELLATION_TIMEOUT: Duration = Duration::from_millis(700);

/// Finds defects in laser powder bed fusion while the part is printed, and checks them against CT
#[derive(Parser)]
#[command(name = "meltwatch", version)]
#[command(after_help = "Example:\n  meltwatch demo --out demo    then open demo/report.html")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Threads to use [default: one per core]
    #[arg(long, global = true, value_name = "N", display_order = 900)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

fn main() -> ExitCode {
    let mut command = Cli::command();
    let matches = command.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let names = OptionNames::new(&command, &matches);
    match run(cli).and_then(|summary| terminal::print_output(names.translate_text(summary))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::print_error(&names.translate_error(&error));
            ExitCode::from(if error.kind() == ErrorKind::Cancelled { INTERRUPTED } else { 1 })
        }
    }
}

fn run(cli: Cli) -> Result<String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from));
    pool.build_global().map_err(|error| Error::Other(error.into()))?;
    let progress = terminal::create_progress();
    cancel_on_interrupt(progress.clone())?;
    cli.command.run(&progress)
}

/// Ctrl-C cancels the job. One that is inside a long step, such as decoding a large image, is not waited for.
fn cancel_on_interrupt(progress: Progress) -> Result<()> {
    let handler = move || {
        progress.cancel();
        std::thread::sleep(CANCELLATION_TIMEOUT);
        meltwatch::jobs::output::discard_outputs_and_exit(INTERRUPTED)
    };
    ctrlc::set_handler(handler).map_err(|error| Error::Other(error.into()))
}
