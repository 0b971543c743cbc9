// A hot function whose name needs demangling.
mod codec {
    #[inline(never)]
    pub fn mix(value: u32, count: u32) -> u32 {
        (0..count).fold(value, |sum, _| sum.wrapping_mul(33).wrapping_add(sum >> 3))
    }
}

fn main() {
    println!("{}", codec::mix(1, std::hint::black_box(150_000_000)));
}
