//! The messages of one MCAP file. It is read straight through, as the index grows with the file and a cut one has none.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow};
use mcap::McapError;
use mcap::records::op;
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::wire::Reader;
use super::{MAX_RECORD_BYTES, Skipped};

pub struct Channel {
    pub topic: String,
    /// The type of its messages, or empty.
    pub kind: Arc<str>,
}

pub struct Record {
    pub channel: Arc<Channel>,
    pub log_time: u64,
    pub data: Vec<u8>,
}

/// What the file has declared so far, by id. The library's own parser reserves whatever length a damaged text claims.
#[derive(Default)]
struct Declared {
    kinds: HashMap<[u8; 2], Arc<str>>,
    channels: HashMap<[u8; 2], Arc<Channel>>,
}

impl Declared {
    fn read(&mut self, opcode: u8, body: &[u8]) -> Result<Option<Record>> {
        // MCAP lays out numbers and texts as ROS 1 does.
        let mut fields = Reader::ros1(body);
        match opcode {
            op::SCHEMA => _ = self.kinds.insert(fields.number()?, fields.text()?.into()),
            op::CHANNEL => {
                let (id, schema, topic) = (fields.number()?, fields.number()?, fields.text()?);
                let kind = if schema == [0; 2] { Some("".into()) } else { self.kinds.get(&schema).cloned() };
                let kind = kind.with_context(|| format!("the type of {topic} is not declared"))?;
                self.channels.insert(id, Arc::new(Channel { topic, kind }));
            }
            op::MESSAGE => {
                let channel = self.channels.get(&fields.number()?).context("a message's topic is not declared")?;
                let (_sequence, log_time, _published) = (fields.u32()?, fields.number()?, fields.number::<8>()?);
                let data = fields.rest().to_vec();
                return Ok(Some(Record { channel: channel.clone(), log_time: u64::from_le_bytes(log_time), data }));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// Ends after its first error.
pub fn records(path: &Path) -> impl Iterator<Item = Result<Record, Skipped>> {
    let options =
        LinearReaderOptions::default().with_prevalidate_chunk_crcs(true).with_record_length_limit(MAX_RECORD_BYTES);
    let (mut reader, mut declared) = (LinearReader::new_with_options(options), Declared::default());
    let mut file = Some(File::open(path));
    let mut next = move || {
        let Some(mut open) = file.take().transpose()? else { return Ok(None) };
        loop {
            match reader.next_event().transpose()? {
                Some(LinearReadEvent::ReadRequest(wanted)) => {
                    let count = open.read(reader.insert(wanted.min(1 << 22)))?;
                    reader.notify_read(count);
                }
                Some(LinearReadEvent::Record { opcode, data }) => {
                    if let Some(record) = declared.read(opcode, data).context("a record is damaged")? {
                        file = Some(Ok(open));
                        return Ok(Some(record));
                    }
                }
                None => return Ok(None),
            }
        }
    };
    let explain = |error: Error| match error.downcast_ref() {
        Some(McapError::UnexpectedEof) => Skipped::Cut(path.display().to_string()),
        _ => Skipped::Damaged(anyhow!("cannot read all of {}: {error:#}", path.display())),
    };
    std::iter::from_fn(move || next().map_err(explain).transpose())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_claims_gigabytes_is_refused() {
        let body = [1, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, b'/'];
        let error = Declared::default().read(op::CHANNEL, &body).err().unwrap();
        assert_eq!(error.to_string(), "it is cut short");
    }
}
