//! Status codes, error messages, verdicts and the version.

use meltwatch::{ErrorKind, Result, UnassessedReason, Verdict};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

/// The outcome of a call. Later versions may add values.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeltwatchStatus {
    /// The call succeeded.
    Ok = 0,
    /// A parameter is out of range, or a pointer is null.
    InvalidParameter = 1,
    /// The data is well-formed, but unusable.
    InvalidInput = 2,
    /// The shapes of two inputs disagree.
    ShapeMismatch = 3,
    /// The file format is not supported.
    UnsupportedFormat = 4,
    /// The data is truncated or violates its format.
    CorruptData = 5,
    /// The input exceeds a documented limit.
    LimitExceeded = 6,
    /// The model does not apply to the input.
    ModelMismatch = 7,
    /// The input has several interpretations. The message names the parameter that selects one.
    AmbiguousInput = 8,
    /// A file could not be read.
    Io = 9,
    /// Any other error.
    Other = 10,
    /// A bug in meltwatch. Free the handle that the call was given, and do not use it otherwise.
    Panic = 11,
}

/// The verdict on a frame, a layer, a part or a build.
#[repr(i32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MeltwatchVerdict {
    /// Nothing was found, but something that should have been observed was not.
    #[default]
    NotAssessed = 0,
    /// Everything was assessed, and nothing was found.
    Normal = 1,
    /// Something was found.
    Anomalous = 2,
}

impl From<Verdict> for MeltwatchVerdict {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::NotAssessed => Self::NotAssessed,
            Verdict::Normal => Self::Normal,
            Verdict::Anomalous => Self::Anomalous,
        }
    }
}

impl From<ErrorKind> for MeltwatchStatus {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::InvalidParameter => Self::InvalidParameter,
            ErrorKind::InvalidInput => Self::InvalidInput,
            ErrorKind::ShapeMismatch => Self::ShapeMismatch,
            ErrorKind::UnsupportedFormat => Self::UnsupportedFormat,
            ErrorKind::CorruptData => Self::CorruptData,
            ErrorKind::LimitExceeded => Self::LimitExceeded,
            ErrorKind::ModelMismatch => Self::ModelMismatch,
            ErrorKind::AmbiguousInput => Self::AmbiguousInput,
            ErrorKind::Io => Self::Io,
            _ => Self::Other,
        }
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The label of each [`UnassessedReason`], in order.
pub(crate) static REASON_LABELS: LazyLock<Vec<CString>> =
    LazyLock::new(|| UnassessedReason::ALL.iter().map(|reason| to_c_string(reason.label())).collect());

/// The version of the library, such as "1.2.3". The string is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn meltwatch_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The message of this thread's last failed call, or "". It is valid until the thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn meltwatch_get_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function, and converts its error or panic. Success does not allocate.
#[inline]
pub(crate) fn run_guarded(body: impl FnOnce() -> Result<()>) -> MeltwatchStatus {
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return MeltwatchStatus::Ok,
        Ok(Err(error)) => (error.kind().into(), error.to_string()),
        Err(payload) => {
            let text =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            (MeltwatchStatus::Panic, format!("internal error: {}", text.unwrap_or("unknown panic")))
        }
    };
    // A thread that is exiting has no storage for the message, and still gets the status.
    LAST_ERROR.try_with(|last| last.replace(to_c_string(&message))).ok();
    status
}

fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Owns the strings that a handle has returned, so that they stay valid until it is freed.
#[derive(Default)]
pub(crate) struct StringPool(HashMap<String, CString>);

impl StringPool {
    /// `None` gives "", without allocating.
    pub fn intern(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(c"".as_ptr(), |text| {
            self.0.entry(text.into()).or_insert_with(|| to_c_string(text)).as_ptr()
        })
    }
}

/// A static string, or null for `None`.
#[inline]
pub(crate) fn get_reason_label(reason: Option<UnassessedReason>) -> *const c_char {
    reason.map_or(std::ptr::null(), |reason| REASON_LABELS[reason as usize].as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_becomes_a_status_and_a_message() {
        assert_eq!(run_guarded(|| panic!("index {}", 7)), MeltwatchStatus::Panic);
        assert_eq!(LAST_ERROR.with_borrow(CString::clone).as_c_str(), c"internal error: index 7");
    }
}
