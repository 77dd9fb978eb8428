//! librealsense has an older LZ4 of its own, and cannot read a file if the linker offers it ours instead.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "realsense") {
        println!("cargo::rustc-link-arg=-Wl,--exclude-libs,ALL");
    }
}
