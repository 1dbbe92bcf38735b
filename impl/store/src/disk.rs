//! All that a journal asks of a file system.

mod file;
mod sim;
mod sim_state;

use std::io;
use std::path::Path;

pub use file::FileDisk;
pub use sim::SimDisk;

/// One flat directory of files.
///
/// A change is visible at once. It is sure to survive a crash only after [`sync`](Self::sync)
/// for a file's contents, or [`sync_directory`](Self::sync_directory) for its name. Until then a
/// crash may keep any of the changes and lose the others, but splits neither a sector nor a rename.
pub trait Disk: Send + 'static {
    /// The directory, for messages.
    fn path(&self) -> &Path;
    /// The names in the directory.
    fn list(&mut self) -> io::Result<Vec<String>>;
    /// Creates an empty file, in place of any with that name.
    fn create(&mut self, name: &str) -> io::Result<()>;
    /// The length of a file.
    fn length(&mut self, name: &str) -> io::Result<u64>;
    /// Fills the whole buffer from a file.
    fn read(&mut self, name: &str, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// Writes all the bytes, and lengthens the file as needed.
    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Sets space aside for the first `bytes` of a file, and leaves its length as it is.
    /// A disk that has no such means does nothing.
    fn reserve(&mut self, _name: &str, _bytes: u64) -> io::Result<()> {
        Ok(())
    }
    /// Sets the length of a file, and gives back the space that was reserved beyond it.
    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()>;
    /// Makes a file's contents and length durable.
    fn sync(&mut self, name: &str) -> io::Result<()>;
    /// Renames a file, in place of any with the new name.
    fn rename(&mut self, from: &str, to: &str) -> io::Result<()>;
    /// Deletes a file.
    fn remove(&mut self, name: &str) -> io::Result<()>;
    /// Gives a file a durable second home outside the directory.
    fn archive(&mut self, name: &str, to: &Path) -> io::Result<()>;
    /// Makes every creation, renaming and removal durable.
    fn sync_directory(&mut self) -> io::Result<()>;
    /// A random number, for the identity of a new store.
    fn random(&mut self) -> io::Result<u128>;
}

/// A number from the operating system's generator.
pub(crate) fn system_random() -> io::Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(u128::from_le_bytes(bytes))
}
