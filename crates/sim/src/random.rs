use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

/// An independent random stream for each layer and part, so that any of them can be rendered alone.
pub(crate) fn create_random_stream(seed: u64, layer: usize, part: usize) -> Xoshiro256PlusPlus {
    let mixed = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ (layer as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    Xoshiro256PlusPlus::seed_from_u64(mixed.wrapping_add(part as u64))
}
