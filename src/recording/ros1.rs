//! The ROS 1 bag format 2.0, read straight through so that a file without its index plays too.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::MAX_RECORD_BYTES;
use super::wire::Reader;

pub const MAGIC: &[u8] = b"#ROSBAG V2.0\n";
const MESSAGE: u8 = 2;
const FILE_HEADER: u8 = 3;
const CHUNK: u8 = 5;
const CONNECTION: u8 = 7;

pub struct Ros1Bag {
    file: BufReader<File>,
    chunk: Cursor<Vec<u8>>,
    topics: HashMap<Vec<u8>, String>,
    /// The file's header says where the index is only once the file has been closed.
    was_closed: bool,
}

impl Ros1Bag {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        file.seek_relative(MAGIC.len() as i64)?;
        Ok(Self { file, chunk: Cursor::default(), topics: HashMap::new(), was_closed: false })
    }

    /// The next message's topic and bytes. A cut is an [`ErrorKind::UnexpectedEof`].
    pub fn next_message(&mut self) -> Result<Option<(&str, Vec<u8>)>> {
        loop {
            let source: &mut dyn BufRead =
                if self.chunk.fill_buf()?.is_empty() { &mut self.file } else { &mut self.chunk };
            if source.fill_buf()?.is_empty() {
                return if self.was_closed { Ok(None) } else { Err(cut()) };
            }
            let (header, data) = (block(source)?, block(source)?);
            match field(&header, "op")? {
                [FILE_HEADER] => {
                    let index = Reader::ros1(field(&header, "index_pos")?).number().map(u64::from_le_bytes)?;
                    self.was_closed = (1..self.file.get_ref().metadata()?.len()).contains(&index);
                }
                [CHUNK] => self.chunk = Cursor::new(unpack(field(&header, "compression")?, data)?),
                [CONNECTION] => {
                    self.topics
                        .insert(field(&header, "conn")?.into(), str::from_utf8(field(&header, "topic")?)?.into());
                }
                [MESSAGE] => {
                    let topic = self.topics.get(field(&header, "conn")?).context("a message has no topic")?;
                    return Ok(Some((topic, data)));
                }
                _ => {}
            }
        }
    }
}

fn cut() -> anyhow::Error {
    std::io::Error::from(ErrorKind::UnexpectedEof).into()
}

/// A length, and that many bytes.
fn block(source: &mut dyn BufRead) -> Result<Vec<u8>> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    source.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    ensure!(length <= MAX_RECORD_BYTES, "a record is larger than {MAX_RECORD_BYTES} bytes");
    if source.take(length as u64).read_to_end(&mut bytes)? < length { Err(cut()) } else { Ok(bytes) }
}

fn field<'a>(header: &'a [u8], name: &str) -> Result<&'a [u8]> {
    let mut fields = Reader::ros1(header);
    while !fields.is_done() {
        if let Some([b'=', value @ ..]) = fields.bytes()?.strip_prefix(name.as_bytes()) {
            return Ok(value);
        }
    }
    bail!("a record lacks its field {name}")
}

fn unpack(compression: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    match compression {
        b"none" => return Ok(data),
        // A chunk's length is filled in when it is finished.
        b"lz4" if data.is_empty() => return Err(cut()),
        b"lz4" => lz4::Decoder::new(&data[..])?.take(MAX_RECORD_BYTES as u64).read_to_end(&mut unpacked)?,
        other => bail!("its compression is {}, not lz4", other.escape_ascii()),
    };
    Ok(unpacked)
}
