//! Reads photos from disk, upright and within the size limit.

use std::path::{Path, PathBuf};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits};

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
    decode(path).map_err(|cause| PhotoError { path: path.to_owned(), cause })
}

fn decode(path: &Path) -> Result<(DynamicImage, Orientation), ImageError> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok((image, orientation))
}
