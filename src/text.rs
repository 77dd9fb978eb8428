//! Text files and the numbers in them.

use std::io::{self, Read};
use std::path::Path;

/// The largest file that is read whole.
const MAX_BYTES: u64 = 1 << 30;

/// Reads a file that is within the limit.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    // A pipe has no length to ask for.
    if file.metadata()?.len() > MAX_BYTES || file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than {MAX_BYTES} bytes")));
    }
    Ok(bytes)
}

/// Reads UTF-8, or the UTF-16 that a byte-order mark announces, as PowerShell writes it. Every line then ends in `\n`.
pub fn read(path: &Path) -> io::Result<String> {
    let bytes = read_bytes(path)?;
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if damaged {
        Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text"))
    } else {
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

/// A field that should have been a number.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a number")]
pub struct NotANumber(String);

/// Parses a number that is finite, also as an `f32`.
pub fn number(field: &str) -> Result<f64, NotANumber> {
    field.parse().ok().filter(|&value: &f64| (value as f32).is_finite()).ok_or_else(|| NotANumber(field.into()))
}

/// The name that a plain variant of an enum has in files.
pub fn word(variant: impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}
