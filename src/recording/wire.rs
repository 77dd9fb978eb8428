//! Reads the few messages that we use, in ROS 2's CDR or in ROS 1's layout, which differ only in details.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::camera::{CompressedImage, Header, Image, Info, Pixels, RawImage, Transform};

pub struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// CDR aligns each number to its size, and ends each string with a zero.
    is_cdr: bool,
    big_endian: bool,
}

impl<'a> Reader<'a> {
    pub fn ros1(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, is_cdr: false, big_endian: false }
    }

    pub fn cdr(message: &'a [u8]) -> Result<Self> {
        match message {
            [0, order @ (0 | 1), _, _, bytes @ ..] => Ok(Self { bytes, at: 0, is_cdr: true, big_endian: *order == 0 }),
            _ => bail!("it is not plain CDR (was the bag compressed message by message?)"),
        }
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    pub fn rest(self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..count)).context("it is cut short")?;
        self.at += count;
        Ok(taken)
    }

    /// A number's bytes, lowest first.
    pub fn number<const SIZE: usize>(&mut self) -> Result<[u8; SIZE]> {
        if self.is_cdr {
            self.at = self.at.next_multiple_of(SIZE);
        }
        let mut bytes: [u8; SIZE] = self.take(SIZE)?.try_into()?;
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.number().map(u32::from_le_bytes)
    }

    fn doubles(&mut self, count: u32) -> Result<Vec<f64>> {
        (0..count).map(|_| self.number().map(f64::from_le_bytes)).collect()
    }

    pub fn pose(&mut self) -> Result<[f64; 7]> {
        Ok(self.doubles(7)?[..].try_into()?)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.u32()?;
        self.take(count as usize)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(str::from_utf8(self.bytes()?)?.trim_end_matches('\0').into())
    }

    fn header(&mut self) -> Result<Header> {
        if !self.is_cdr {
            let _sequence = self.u32()?;
        }
        let stamp = Duration::from_secs(self.u32()?.into()) + Duration::from_nanos(self.u32()?.into());
        Ok(Header { stamp, frame: self.text()? })
    }

    pub fn raw_image(&mut self) -> Result<(Header, RawImage)> {
        let (header, height, width, encoding) = (self.header()?, self.u32()?, self.u32()?, self.text()?);
        let (big_endian, step, data) = (self.number()? != [0], self.u32()?, self.bytes()?.to_vec());
        Ok((header, RawImage { big_endian, step, ..RawImage::packed((width, height), &encoding, data) }))
    }

    pub fn image(&mut self, is_compressed: bool) -> Result<Image> {
        if !is_compressed {
            return self.raw_image().map(|(header, raw)| Image { header, pixels: Pixels::Raw(raw) });
        }
        let (header, format, data) = (self.header()?, self.text()?, self.bytes()?.to_vec());
        Ok(Image { header, pixels: Pixels::Compressed(CompressedImage { format, data }) })
    }

    pub fn info(&mut self) -> Result<Info> {
        let (header, height, width, model, count) =
            (self.header()?, self.u32()?, self.u32()?, self.text()?, self.u32()?);
        Ok(Info { header, size: (width, height), model, d: self.doubles(count)?, k: self.doubles(9)? })
    }

    pub fn transforms(&mut self) -> Result<Vec<Transform>> {
        (0..self.u32()?)
            .map(|_| Ok(Transform { header: self.header()?, child: self.text()?, pose: self.pose()? }))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_big_endian_message_written_out_by_hand_is_read() {
        let bytes = b"\0\0\0\0\0\0\0\x07\0\0\0\x09\0\0\0\x02a\0??\0\0\0\x04png\0\0\0\0\x01x";
        let Image { header, pixels } = Reader::cdr(bytes).unwrap().image(true).unwrap();
        assert_eq!(header, Header { stamp: Duration::new(7, 9), frame: "a".into() });
        assert_eq!(pixels, Pixels::Compressed(CompressedImage { format: "png".into(), data: b"x".into() }));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_message_is_larger_than_the_bytes_it_came_from(words in prop::collection::vec(prop_oneof![0u32..4, any::<u32>()], 0..40)) {
            let bytes: Vec<_> = [0x100].iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect();
            let read = || Reader::cdr(&bytes).unwrap();
            prop_assert!(read().raw_image().map_or(0, |(_, raw)| raw.data.len()) <= bytes.len());
            prop_assert!(read().info().map_or(0, |info| 8 * info.d.len()) <= bytes.len());
            prop_assert!(read().transforms().map_or(0, |all| 56 * all.len()) <= bytes.len());
        }
    }
}
