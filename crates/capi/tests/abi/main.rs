//! Calls the exported functions as a C program would. `.ci/c` repeats the comparison with compiled C, C++ and C#.
//!
//! Every pointer in an `unsafe` block here is null, a local, a live array or a live handle.

#![allow(unsafe_code, reason = "the tests call the C interface")]

mod detector;
mod monitor;

use meltwatch_c::{MeltwatchStatus, meltwatch_get_last_error, meltwatch_get_version};
use std::ffi::{CStr, CString, c_char};
use std::path::Path;

/// A zeroed struct with its size set, and then the given fields.
macro_rules! sized {
    ($type:ident $(, $field:ident: $value:expr)*) => {
        $type { struct_size: size_of::<$type>() as u32, $($field: $value,)* ..Default::default() }
    };
}
use sized;

fn read_string(text: *const c_char) -> String {
    unsafe { CStr::from_ptr(text) }.to_str().unwrap().into()
}

fn to_c_path(path: &Path) -> CString {
    CString::new(path.to_str().unwrap()).unwrap()
}

#[track_caller]
fn assert_ok(status: MeltwatchStatus) {
    assert_eq!(status, MeltwatchStatus::Ok, "{}", read_string(meltwatch_get_last_error()));
}

#[track_caller]
fn assert_invalid(status: MeltwatchStatus, parameter: &str) {
    let message = read_string(meltwatch_get_last_error());
    assert!(
        status == MeltwatchStatus::InvalidParameter && message.starts_with(parameter),
        "{status:?}: {message}"
    );
}

#[test]
fn version_is_the_package_version() {
    assert_eq!(read_string(meltwatch_get_version()), env!("CARGO_PKG_VERSION"));
}

#[test]
fn header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap();
    let (path, mut expected) = (root.join("include/meltwatch.h"), Vec::new());
    bindings.write(&mut expected);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == expected,
        "the header is out of date: rerun with UPDATE_HEADER=1"
    );
}
