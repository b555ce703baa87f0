use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of any meltwatch call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// The category of an [`Error`], for callers to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter is out of range.
    InvalidParameter,
    /// The data is well-formed but unusable for the operation, such as training labels of one class.
    InvalidInput,
    /// The shapes or lengths of two inputs disagree.
    ShapeMismatch,
    /// The file format, or this variant of it, is not supported.
    UnsupportedFormat,
    /// The data is truncated or violates its format.
    CorruptData,
    /// The input exceeds a documented limit.
    LimitExceeded,
    /// The model does not apply to the input.
    ModelMismatch,
    /// An external program, such as ffmpeg, is not installed.
    MissingDependency,
    /// The input has more than one interpretation. [`Error::parameter`] names the parameter that selects one.
    AmbiguousInput,
    /// Reading or writing failed, or would have replaced a file that meltwatch did not write.
    Io,
    /// The caller cancelled the operation.
    Cancelled,
    /// A custom stage failed.
    Other,
}

/// An error. Match on its [`kind`](Self::kind).
///
/// The message is complete: it includes the path and the cause, and names parameters in backticks.
///
/// ```
/// # use meltwatch_core::{Error, ErrorKind};
/// let error = Error::ambiguous_input("no frame rate is stated: set `fps`", "fps").in_file("a.tif");
/// assert_eq!((error.kind(), error.parameter()), (ErrorKind::AmbiguousInput, Some("fps")));
/// assert_eq!(error.to_string(), "a.tif: no frame rate is stated: set `fps`");
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range.
    #[error("{name} must be {expected}, got {actual}")]
    InvalidParameter {
        /// The name of the parameter.
        name: &'static str,
        /// Its value.
        actual: String,
        /// The accepted values.
        expected: String,
    },
    /// The input cannot be processed.
    #[error("{message}")]
    #[non_exhaustive]
    Input {
        /// The category.
        kind: ErrorKind,
        /// The description.
        message: String,
        /// The parameter that resolves the error.
        parameter: Option<&'static str>,
        /// The underlying error, such as a decoder's.
        source: Option<BoxedError>,
    },
    /// Reading or writing failed.
    #[error("{0}")]
    Io(#[from] std::io::Error),
    /// An error that concerns one file or directory.
    #[error("{}: {source}", path.display())]
    File {
        /// The file or directory.
        path: PathBuf,
        /// The underlying error.
        source: Box<Error>,
    },
    /// The caller cancelled the operation through its [`Progress`](crate::Progress).
    #[error("cancelled")]
    Cancelled,
    /// An error from a custom stage.
    #[error("{0}")]
    Other(#[from] BoxedError),
}

macro_rules! constructors {
    ($($function:ident => $kind:ident),* $(,)?) => {$(
        #[doc = concat!("An error of kind [`ErrorKind::", stringify!($kind), "`].")]
        pub fn $function(message: impl Display) -> Self {
            Self::new(ErrorKind::$kind, message)
        }
    )*};
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self::Input { kind, message: message.to_string(), parameter: None, source: None }
    }

    constructors! {
        input => InvalidInput,
        shape_mismatch => ShapeMismatch,
        unsupported_format => UnsupportedFormat,
        corrupt_data => CorruptData,
        limit_exceeded => LimitExceeded,
        model_mismatch => ModelMismatch,
        missing_dependency => MissingDependency,
    }

    /// An error of kind [`ErrorKind::AmbiguousInput`], which setting `parameter` resolves.
    pub fn ambiguous_input(message: impl Display, parameter: &'static str) -> Self {
        let (kind, message) = (ErrorKind::AmbiguousInput, message.to_string());
        Self::Input { kind, message, parameter: Some(parameter), source: None }
    }

    /// Sets the error that [`source`](std::error::Error::source) returns. The message does not change.
    #[must_use]
    pub fn with_source(self, source: impl Into<BoxedError>) -> Self {
        let (kind, parameter) = (self.kind(), self.parameter());
        Self::Input { kind, message: self.to_string(), parameter, source: Some(source.into()) }
    }

    /// Prefixes the message with `context`, such as the name of a layer. The kind does not change.
    #[must_use]
    pub fn with_context(self, context: impl Display) -> Self {
        if let Self::Cancelled = self {
            return self;
        }
        let (kind, parameter, message) = (self.kind(), self.parameter(), format!("{context}: {self}"));
        Self::Input { kind, message, parameter, source: Some(self.into()) }
    }

    /// Attaches `path`, unless the error has a path already or is a cancellation.
    #[must_use]
    pub fn in_file(self, path: impl Into<PathBuf>) -> Self {
        match self {
            Self::File { .. } | Self::Cancelled => self,
            source => Self::File { path: path.into(), source: Box::new(source) },
        }
    }

    /// The category.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::InvalidParameter { .. } => ErrorKind::InvalidParameter,
            Self::Input { kind, .. } => *kind,
            Self::Io(_) => ErrorKind::Io,
            Self::File { source, .. } => source.kind(),
            Self::Cancelled => ErrorKind::Cancelled,
            Self::Other(_) => ErrorKind::Other,
        }
    }

    /// The parameter that is invalid, or that resolves an ambiguity.
    pub fn parameter(&self) -> Option<&'static str> {
        match self {
            Self::InvalidParameter { name, .. } => Some(name),
            Self::Input { parameter, .. } => *parameter,
            Self::File { source, .. } => source.parameter(),
            _ => None,
        }
    }

    /// The file or directory that the error concerns.
    pub fn path(&self) -> Option<&Path> {
        if let Self::File { path, .. } = self { Some(path) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::error::Error as _;

    #[test]
    fn wrapping_preserves_kind_and_source_chain() {
        let cause = "x".parse::<u8>().unwrap_err();
        let error = Error::corrupt_data("invalid width").with_source(cause.clone());
        let error = error.with_context("page 3").in_file("a.tif").in_file("directory");
        assert_eq!(error.to_string(), "a.tif: page 3: invalid width");
        assert_eq!((error.kind(), error.path()), (ErrorKind::CorruptData, Some(Path::new("a.tif"))));
        let root = std::iter::successors(error.source(), |&error| error.source()).last().unwrap();
        assert_eq!(root.downcast_ref(), Some(&cause));
    }

    #[test]
    fn io_error_is_its_own_source() {
        let error = Error::from(std::io::Error::from(std::io::ErrorKind::NotFound));
        let source = error.source().unwrap().downcast_ref::<std::io::Error>().unwrap();
        assert_eq!((error.kind(), source.kind()), (ErrorKind::Io, std::io::ErrorKind::NotFound));
    }
}
