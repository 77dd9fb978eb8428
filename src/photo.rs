//! Reads photos from disk, upright and within the size limit.

use std::io::{BufRead, BufReader, Cursor, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

/// The most memory that one decoded photo may take: about 178 megapixels of 8-bit colour.
pub const MAX_DECODED_BYTES: u64 = 512 << 20;

const EXTENSIONS: [&str; 7] = ["jpg", "jpeg", "png", "webp", "bmp", "tif", "tiff"];

/// A photo that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the image {}: {cause}", path.display())]
pub struct PhotoError {
    path: PathBuf,
    cause: ImageError,
}

/// Whether the name is that of a photo. Hidden files, such as macOS's `._a.jpg`, are not.
pub fn is_photo(path: &Path) -> bool {
    let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let known = |extension: &std::ffi::OsStr| EXTENSIONS.iter().any(|e| extension.eq_ignore_ascii_case(e));
    !hidden && path.extension().is_some_and(known)
}

/// Decodes a photo by its content, and applies its EXIF orientation.
pub fn open(path: &Path) -> Result<DynamicImage, PhotoError> {
    open_oriented(path).map(|(image, _)| image)
}

/// As [`open`], and also says which orientation was applied.
pub fn open_oriented(path: &Path) -> Result<(DynamicImage, Orientation), PhotoError> {
    let read = || decode_oriented(BufReader::new(std::fs::File::open(path)?));
    read().map_err(|cause| PhotoError { path: path.to_owned(), cause })
}

/// As [`open`], for the bytes of a file.
pub fn decode(bytes: &[u8]) -> Result<DynamicImage, ImageError> {
    decode_oriented(Cursor::new(bytes)).map(|(image, _)| image)
}

fn decode_oriented(file: impl BufRead + Seek) -> Result<(DynamicImage, Orientation), ImageError> {
    let reader = ImageReader::new(file).with_guessed_format()?;
    if reader.format() != Some(ImageFormat::Jpeg) {
        return upright(reader);
    }
    let mut bytes = Vec::new();
    reader.into_inner().take(MAX_DECODED_BYTES).read_to_end(&mut bytes)?;
    if !reaches_its_end(&bytes) {
        return Err(std::io::Error::new(ErrorKind::UnexpectedEof, "the JPEG is cut short").into());
    }
    upright(ImageReader::with_format(Cursor::new(bytes), ImageFormat::Jpeg))
}

/// The decoder paints whatever is missing grey, and says nothing. A thumbnail in the header has an end marker of its own.
fn reaches_its_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    let mut rest = &jpeg[2..];
    while let &[0xFF, marker, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        let length = if marker == 0xFF { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    rest.windows(2).rev().any(|pair| pair == [0xFF, 0xD9])
}

fn upright(reader: ImageReader<impl BufRead + Seek>) -> Result<(DynamicImage, Orientation), ImageError> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok((image, orientation))
}
