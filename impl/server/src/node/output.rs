//! The bytes that await writing to one connection.

/// The most drained buffers that are kept for whichever connections are busy next.
const SPARE_COUNT_MAX: usize = 16;
/// A drained buffer above this leaves its connection, so that an idle one holds little.
const IDLE_CAPACITY_MAX_BYTES: usize = 4 << 10;
/// A drained buffer above this is freed.
const SPARE_CAPACITY_MAX_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Spares(Vec<Vec<u8>>);

#[derive(Default)]
pub(super) struct Output {
    buffer: Vec<u8>,
    written: usize,
}

impl Output {
    pub(super) fn unwritten(&self) -> &[u8] {
        &self.buffer[self.written..]
    }

    /// The buffer, to append to.
    pub(super) fn tail(&mut self, spares: &mut Spares) -> &mut Vec<u8> {
        if self.buffer.capacity() == 0 {
            self.buffer = spares.0.pop().unwrap_or_default();
        }
        &mut self.buffer
    }

    pub(super) fn advance(&mut self, bytes: usize, spares: &mut Spares) {
        self.written += bytes;
        if self.written >= self.unwritten().len() {
            self.buffer.drain(..self.written);
            self.written = 0;
        }
        if self.buffer.is_empty() && self.buffer.capacity() > IDLE_CAPACITY_MAX_BYTES {
            let buffer = std::mem::take(&mut self.buffer);
            if spares.0.len() < SPARE_COUNT_MAX && buffer.capacity() <= SPARE_CAPACITY_MAX_BYTES {
                spares.0.push(buffer);
            }
        }
    }
}
