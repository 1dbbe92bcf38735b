//! Small text files that users write.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytes;

const MAX_BYTES: u64 = 1 << 20;

/// The text of a file in UTF-8, or in the encoding that its byte order mark names.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("larger than the limit of {MAX_BYTES} bytes")));
    }
    io::read_to_string(DecodeReaderBytes::new(&bytes[..]))
}
