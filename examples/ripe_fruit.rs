//! Prints the ripe fruit in a photo: `cargo run --release --example ripe_fruit -- PHOTO`.

use anyhow::Context;
use tomatobot::detect::{RuntimeOptions, models};

fn main() -> anyhow::Result<()> {
    // SAFETY: no other thread exists yet.
    #[expect(unsafe_code)]
    unsafe {
        tomatobot::process::prepare();
    }
    let path = std::env::args_os().nth(1).context("name a photo")?;
    let photo = tomatobot::photo::open(path.as_ref())?.into_rgb8();
    let found = models::open("organs", RuntimeOptions::default())?.detect(&photo)?;
    for fruit in found.iter().filter(|found| &*found.called.class == "red") {
        println!("{} at {:.0?}", fruit.called, fruit.bbox.centre());
    }
    Ok(())
}
