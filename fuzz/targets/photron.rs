#![no_main]

libfuzzer_sys::fuzz_target!(|header: &[u8]| {
    meltwatch_fuzz::write(
        "text.mraw",
        include_bytes!("../../crates/io/tests/fixtures/stacks/u12-photron.mraw"),
    );
    meltwatch_fuzz::write(
        "xml.mraw",
        include_bytes!("../../crates/io/tests/fixtures/stacks/u12-photron-16.mraw"),
    );
    meltwatch_fuzz::read("text.cih", header);
    meltwatch_fuzz::read("xml.cihx", header);
});
