//! Translates the library's parameter names into the options of the running command.

use clap::{ArgMatches, Command};
use meltwatch::Error;

/// Pairs of a parameter name, such as `voxel_size`, and its option, such as `--voxel-size`.
#[derive(Debug, Default)]
pub struct OptionNames(Vec<(String, String)>);

impl OptionNames {
    /// The options of the subcommand of `command` that `matches` selects. Each is known by its field's name
    /// and by its own.
    pub fn new(command: &Command, matches: &ArgMatches) -> Self {
        if let Some((name, matches)) = matches.subcommand() {
            return command
                .find_subcommand(name)
                .map_or_else(Self::default, |command| Self::new(command, matches));
        }
        let options =
            command.get_arguments().filter_map(|option| Some((option.get_id(), option.get_long()?)));
        let pairs = options.flat_map(|(id, long)| {
            [id.to_string(), long.replace('-', "_")].map(|name| (name, format!("--{long}")))
        });
        Self(pairs.collect())
    }

    /// Replaces each parameter name in backticks.
    pub fn translate_text(&self, text: String) -> String {
        self.0.iter().fold(text, |text, (name, option)| text.replace(&format!("`{name}`"), option))
    }

    /// The message of `error`, in terms of options.
    pub fn translate_error(&self, error: &Error) -> String {
        let message = error.to_string();
        // An invalid parameter is named without backticks.
        let option = self.0.iter().find(|(name, _)| error.parameter() == Some(name));
        self.translate_text(match option {
            Some((name, option)) => message.replace(&format!("{name} must be"), &format!("{option} must be")),
            None => message,
        })
    }
}
