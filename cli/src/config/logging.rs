//! `log_format` and `log_level`.

use tracing::level_filters::LevelFilter;

use super::Setting;

/// How a log line is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogFormat {
    /// For people.
    #[default]
    Text,
    /// One object a line.
    Json,
}

impl Setting for LogFormat {
    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("must be \"text\" or \"json\"".into()),
        }
    }
}

impl Setting for LevelFilter {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "must be off, error, warn, info, debug or trace".into())
    }
}
