//! What the disk can do with no broker in the way.

use std::{
    io,
    os::unix::fs::FileExt,
    path::Path,
    time::{Duration, Instant},
};

use serde::Serialize;

const BLOCK: [u8; 1024] = [b'x'; 1024];
const BLOCKS: u64 = 4096;

/// How often a second one thread can write 1 KiB and sync it. No broker that syncs before each
/// receipt can serve one waiting producer faster from that disk.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SyncRates {
    /// Over blocks that are already written.
    pub overwriting: f64,
    /// At the end of a file.
    pub appending: f64,
}

impl SyncRates {
    /// Measures each for this long, on a file in this directory that it removes.
    ///
    /// # Errors
    /// If the directory cannot be written.
    pub fn measure(directory: &Path, duration: Duration) -> io::Result<Self> {
        let file = tempfile::tempfile_in(directory)?;
        let write = |block: u64| file.write_all_at(&BLOCK, block * BLOCK.len() as u64);
        (0..BLOCKS).try_for_each(write)?;
        file.sync_all()?;
        let rate = |block: fn(u64) -> u64| {
            let (start, mut syncs) = (Instant::now(), 0);
            while syncs == 0 || start.elapsed() < duration {
                write(block(syncs))?;
                file.sync_data()?;
                syncs += 1;
            }
            io::Result::Ok(syncs as f64 / start.elapsed().as_secs_f64())
        };
        Ok(Self { overwriting: rate(|at| at % BLOCKS)?, appending: rate(|at| BLOCKS + at)? })
    }
}
