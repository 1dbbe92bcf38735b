//! A file, and its text.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use quick_xml::{Reader, encoding::DecodingReader, events::Event};

use crate::finding::Draft;
use crate::{FILE_SIZE_MAX_BYTES, Rule};

/// The bytes of a configuration file, and where they came from.
#[derive(Clone)]
pub struct Source {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
}

impl Source {
    /// Bytes that stand for the file at `path`, whose directory is `${activemq.conf}`.
    pub fn new(path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), bytes: bytes.into() }
    }

    /// Reads a file.
    ///
    /// # Errors
    /// If it cannot be read, or is larger than [`FILE_SIZE_MAX_BYTES`].
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(FILE_SIZE_MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > FILE_SIZE_MAX_BYTES {
            let limit = format!("it is larger than the limit of {FILE_SIZE_MAX_BYTES} bytes");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, limit));
        }
        Ok(Self::new(path, bytes))
    }

    /// Appends the text, in the encoding that the file declares, as far as it can be decoded.
    pub(crate) fn decode(&self, text: &mut String) -> Result<(), Draft> {
        let mut reader = Reader::from_reader(DecodingReader::new(&self.bytes[..]));
        let mut first = Vec::new();
        let declared = match reader.read_event_into(&mut first) {
            Ok(Event::Decl(declaration)) => declaration.encoder(),
            _ => None,
        };
        let mut decoder = DecodingReader::new(&self.bytes[..]);
        if let Some(encoding) = declared {
            // The reader takes an encoding only once it has seen the start of the file.
            let _ = io::BufRead::fill_buf(&mut decoder);
            decoder.set_encoding(encoding);
        }
        decoder.read_to_string(text).map(drop).map_err(|_| {
            let encoding = decoder.encoding().name();
            Rule::Encoding
                .at(&(0..0), format!("this file is not valid {encoding}"))
                .fix(r#"save it as UTF-8, or declare its encoding: <?xml version="1.0" encoding="GBK"?>"#)
        })
    }
}
