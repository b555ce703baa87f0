//! Checked conversions of the caller's pointers. Each `unsafe fn` requires the crate's safety contract.

use crate::MeltwatchStatus;
use crate::status::run_guarded;
use meltwatch::{Error, Result, check};
use std::ffi::{CStr, c_char};
use std::path::PathBuf;

/// A `struct_size` above this is taken for an uninitialised one.
const MAX_STRUCT_SIZE: usize = 4096;

#[cold]
fn report_null(name: &'static str) -> Error {
    Error::InvalidParameter { name, actual: "null".into(), expected: "a valid pointer".into() }
}

/// Rejects a null pointer that has been converted to `None`.
#[inline]
pub(crate) fn require<T>(pointer: Option<T>, name: &'static str) -> Result<T> {
    pointer.ok_or_else(|| report_null(name))
}

/// `None` for 0, which stands for a parameter's default.
pub(crate) fn filter_nonzero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// Applies `setter` if there is a `value`.
pub(crate) fn set_optional<P, T>(params: P, value: Option<T>, setter: impl FnOnce(P, T) -> P) -> P {
    match value {
        Some(value) => setter(params, value),
        None => params,
    }
}

pub(crate) fn get_item<T>(items: &[T], index: u32) -> Result<&T> {
    let count = items.len();
    check::ensure((index as usize) < count, "index", index, format_args!("less than {count}"))?;
    Ok(&items[index as usize])
}

pub(crate) unsafe fn borrow_slice<'a, T>(
    first: *const T,
    count: usize,
    name: &'static str,
) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    let first = require(std::ptr::NonNull::new(first.cast_mut()), name)?;
    // SAFETY: the pointer is not null, so it is valid for `count` items by the contract.
    Ok(unsafe { std::slice::from_raw_parts(first.as_ptr(), count) })
}

pub(crate) unsafe fn read_path(path: *const c_char, name: &'static str) -> Result<PathBuf> {
    if path.is_null() {
        return Err(report_null(name));
    }
    // SAFETY: the pointer is not null, so it is a NUL-terminated string by the contract.
    let path = unsafe { CStr::from_ptr(path) };
    check::ensure(path.to_str().is_ok(), name, format_args!("{path:?}"), "UTF-8")?;
    Ok(path.to_string_lossy().into_owned().into())
}

/// The `struct_size` with which a struct starts.
#[inline]
unsafe fn read_struct_size<T>(pointer: *const T, name: &'static str) -> Result<usize> {
    // SAFETY: the pointer is null or points to a struct whose first field is a `u32`.
    let size = *require(unsafe { pointer.cast::<u32>().as_ref() }, name)? as usize;
    check::ensure((8..=MAX_STRUCT_SIZE).contains(&size), "struct_size", size, "the sizeof its struct")?;
    Ok(size)
}

/// Copies parameters from a struct of any version: fields that it lacks are 0, and extra ones must be.
/// All bit patterns must be valid for `T`.
pub(crate) unsafe fn read_params<T>(params: *const T) -> Result<T> {
    // SAFETY: by the contract, `params` is null or has `struct_size` bytes.
    let size = unsafe { read_struct_size(params, "params") }?;
    let (mut copy, common) = (std::mem::MaybeUninit::<T>::zeroed(), size.min(size_of::<T>()));
    // SAFETY: as above, and `copy` has at least `common` bytes.
    let extra = unsafe {
        params.cast::<u8>().copy_to_nonoverlapping(copy.as_mut_ptr().cast(), common);
        std::slice::from_raw_parts(params.cast::<u8>().add(common), size - common)
    };
    let is_known = extra.iter().all(|&byte| byte == 0);
    check::ensure(is_known, "params", "a field from a newer version", "limited to this library's fields")?;
    // SAFETY: every field is zeroed or copied, and any bit pattern is valid for it.
    Ok(unsafe { copy.assume_init() })
}

/// A caller's result struct of any version. It is checked first, so that a call fails before it has an effect.
pub(crate) struct ResultWriter<T> {
    target: *mut T,
    size: usize,
}

impl<T: Copy> ResultWriter<T> {
    #[inline]
    pub unsafe fn new(target: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: by the contract, `target` is null or starts with `struct_size`.
        Ok(Self { target, size: unsafe { read_struct_size(target, name) }? })
    }

    /// Writes the fields that both versions have, and leaves `struct_size` as it is.
    #[inline]
    pub fn write(self, value: T) {
        // SAFETY: `new` requires that `target` has `size` bytes, which is at least 8, and `value` is a local.
        unsafe {
            if self.size >= size_of::<T>() {
                self.target.write(value);
            } else {
                self.target.cast::<u8>().copy_from_nonoverlapping((&raw const value).cast(), self.size);
            }
            self.target.cast::<u32>().write(self.size as u32);
        }
    }
}

/// Stores a new handle in `output`, or null if `create` fails.
pub(crate) unsafe fn create_handle<T>(
    output: *mut *mut T,
    name: &'static str,
    create: impl FnOnce() -> Result<T>,
) -> MeltwatchStatus {
    run_guarded(|| {
        let output = require(std::ptr::NonNull::new(output), name)?;
        // SAFETY: the pointer is not null, so it is writable by the contract.
        let store = |handle| unsafe { output.write(handle) };
        store(std::ptr::null_mut());
        store(Box::into_raw(Box::new(create()?)));
        Ok(())
    })
}

pub(crate) unsafe fn free_handle<T>(handle: *mut T) {
    if !handle.is_null() {
        run_guarded(|| {
            // SAFETY: by the contract, the handle comes from `create_handle` and is freed once.
            drop(unsafe { Box::from_raw(handle) });
            Ok(())
        });
    }
}
