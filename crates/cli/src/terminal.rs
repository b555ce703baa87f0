//! All that the command prints: results on stdout, progress and errors on stderr.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use meltwatch::{Error, Progress, Result};
use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Progress that draws a bar for the current task, if stderr is a terminal.
pub fn create_progress() -> Progress {
    if !stderr().is_terminal() {
        return Progress::default();
    }
    Progress::new(|task, done, total| {
        let mut bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
        bar.take_if(|bar| bar.message() != task || bar.length() != Some(total as u64));
        bar.get_or_insert_with(|| new_bar(task, total)).set_position(done as u64);
    })
}

fn new_bar(task: &str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30.yellow/dim} {human_pos}/{human_len}, {eta} left");
    ProgressBar::with_draw_target(Some(total as u64), ProgressDrawTarget::stderr())
        .with_style(style.expect("the template is valid").progress_chars("━╸─"))
        .with_message(task.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

/// Prints lines of results. A closed pipe, as with `head`, is not an error.
pub fn print_output(text: impl Display) -> Result<()> {
    match write_line(stdout(), text) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::from(error).in_file("stdout")),
        _ => Ok(()),
    }
}

/// A job's summary, followed by the path of its report.
pub fn format_with_report(summary: impl Display, output_directory: &Path) -> String {
    format!("{}\nReport: {}", summary.to_string().trim_end(), output_directory.join("report.html").display())
}

/// Returns `text`; or, if the job completed only partially, prints it and returns the error.
pub fn print_before_failing(text: String, result: Result<()>) -> Result<String> {
    match result {
        Ok(()) => Ok(text),
        Err(error) => print_output(text).and(Err(error)),
    }
}

/// Prints why the command failed.
pub fn print_error(message: &str) {
    // If stderr is closed too, only the exit code reports the failure.
    let _ = write_line(stderr(), format_args!("error: {message}"));
}

fn write_line(mut stream: impl Write, text: impl Display) -> std::io::Result<()> {
    // Dropping the bar clears its line; the next step of progress draws a new one.
    let mut bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
    *bar = None;
    // A file's name may contain escape sequences, which the terminal would interpret.
    let text =
        text.to_string().replace(|character: char| character.is_control() && character != '\n', "\u{fffd}");
    writeln!(stream, "{}", text.trim_end())
}
