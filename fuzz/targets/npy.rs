#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| meltwatch_fuzz::read("input.npy", bytes));
