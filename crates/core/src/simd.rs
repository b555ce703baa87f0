use fearless_simd::Level;
use std::sync::LazyLock;

/// The vector instructions that every stage dispatches to: the best that this processor has, or
/// the architecture's baseline if the environment variable `MELTWATCH_SIMD` is `baseline`.
#[doc(hidden)]
#[inline]
pub fn simd_level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("MELTWATCH_SIMD").as_deref() {
        Ok("baseline") => Level::baseline(),
        _ => Level::new(),
    });
    *LEVEL
}
