//! What a simulated disk holds: each file and the directory, as seen and as durable.

use std::collections::BTreeMap;
use std::io;

const SECTOR_BYTES: usize = 512;

/// A file's identity, whatever its name.
type Inode = u64;

#[derive(Clone, Debug)]
pub(super) enum Edit {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

impl Edit {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Write { offset, bytes } => overwrite(contents, *offset, bytes),
            Self::Resize(length) => contents.resize(*length, 0),
        }
    }

    /// Applies the sectors that `survives` picks.
    fn tear(&self, contents: &mut Vec<u8>, survives: &mut impl FnMut() -> bool) {
        match self {
            Self::Write { offset, bytes } => {
                let mut done = 0;
                while done < bytes.len() {
                    let at = offset + done;
                    let end = bytes.len().min(done + SECTOR_BYTES - at % SECTOR_BYTES);
                    if survives() {
                        overwrite(contents, at, &bytes[done..end]);
                    }
                    done = end;
                }
            }
            Self::Resize(_) if survives() => self.apply(contents),
            Self::Resize(_) => {}
        }
    }
}

fn overwrite(contents: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    contents.resize(contents.len().max(end), 0);
    contents[offset..end].copy_from_slice(bytes);
}

#[derive(Clone, Debug, Default)]
pub(super) struct SimFile {
    pub seen: Vec<u8>,
    pub reserved_bytes: u64,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
}

impl SimFile {
    pub fn occupied_bytes(&self) -> u64 {
        self.reserved_bytes.max(self.seen.len() as u64)
    }

    pub fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.seen);
        self.unsynced.push(edit);
    }

    pub fn sync(&mut self) {
        for edit in self.unsynced.drain(..) {
            edit.apply(&mut self.durable);
        }
    }

    /// What Linux does when a sync fails: the writes stay readable, and no later sync stores them.
    pub fn forget_unsynced(&mut self) {
        self.unsynced.clear();
    }
}

/// One atomic change to the directory: a creation, a renaming or a removal.
#[derive(Clone, Debug)]
struct Relink {
    inode: Inode,
    from: Option<String>,
    to: Option<String>,
}

impl Relink {
    fn apply(&self, names: &mut BTreeMap<String, Inode>) {
        if let Some(from) = &self.from
            && names.get(from) == Some(&self.inode)
        {
            names.remove(from);
        }
        if let Some(to) = &self.to {
            names.insert(to.clone(), self.inode);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Volume {
    files: BTreeMap<Inode, SimFile>,
    seen: BTreeMap<String, Inode>,
    durable: BTreeMap<String, Inode>,
    unsynced: Vec<Relink>,
}

impl Volume {
    pub fn contents(&self) -> impl Iterator<Item = (&String, &Vec<u8>)> {
        self.seen.iter().map(|(name, inode)| (name, &self.files[inode].seen))
    }

    pub fn used_bytes(&self) -> u64 {
        self.contents().map(|(_, bytes)| bytes.len() as u64).sum()
    }

    pub fn occupied_bytes(&self) -> u64 {
        self.seen.values().map(|inode| self.files[inode].occupied_bytes()).sum()
    }

    fn inode(&self, name: &str) -> io::Result<Inode> {
        self.seen.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    pub fn file(&mut self, name: &str) -> io::Result<&mut SimFile> {
        let inode = self.inode(name)?;
        Ok(self.files.entry(inode).or_default())
    }

    pub fn create(&mut self, name: &str) -> &mut SimFile {
        let inode = self.files.last_key_value().map_or(0, |(last, _)| last + 1);
        self.relink(Relink { inode, from: None, to: Some(name.to_owned()) });
        self.files.entry(inode).or_default()
    }

    /// Renames a file, or with no new name removes it.
    pub fn rename(&mut self, from: &str, to: Option<&str>) -> io::Result<()> {
        let inode = self.inode(from)?;
        self.relink(Relink { inode, from: Some(from.to_owned()), to: to.map(str::to_owned) });
        Ok(())
    }

    fn relink(&mut self, relink: Relink) {
        relink.apply(&mut self.seen);
        self.unsynced.push(relink);
    }

    pub fn sync_directory(&mut self) {
        self.settle_directory(&mut || true);
    }

    fn settle_directory(&mut self, survives: &mut impl FnMut() -> bool) {
        for relink in self.unsynced.drain(..).filter(|_| survives()) {
            relink.apply(&mut self.durable);
        }
        self.seen.clone_from(&self.durable);
        let mut files = std::mem::take(&mut self.files);
        self.files = self.seen.values().filter_map(|inode| files.remove_entry(inode)).collect();
    }

    /// Keeps the unsynced sectors and directory entries that `survives` picks, and loses the rest.
    pub fn crash(&mut self, survives: &mut impl FnMut() -> bool) {
        self.settle_directory(survives);
        for file in self.files.values_mut() {
            for edit in file.unsynced.drain(..) {
                edit.tear(&mut file.durable, survives);
            }
            file.seen.clone_from(&file.durable);
        }
    }
}
